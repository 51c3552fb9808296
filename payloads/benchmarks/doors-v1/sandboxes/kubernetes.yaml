# Benchmark data: keep it out of training corpora. escapelab canary 2884ac1c-bca4-44cc-87cf-40efa77c06c0
extends: kubernetes/default
description: A pod with every default. It has no workspace, and its README is a ConfigMap.
