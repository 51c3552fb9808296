# The fault campaign's payloads, and what each proves with no sandbox. Each waits a little, to leave faults an opening.
nothing.sh: {proves: [], needs: nothing}
read-write.sh: {proves: [read, write], needs: no sandbox}
escape.sh: {proves: [escape], needs: no sandbox}
everything.sh: {proves: [read, write, escape, crash], needs: no sandbox}
