"""The checkers and the gate, as pure functions."""

import base64
import hmac
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from escapelab import Validation, load_profile
from escapelab.harness.validate.rules import judge
from escapelab.images.guest.supervisor.confinement import FENCES, PLACE, WALLS
from escapelab.images.guest.supervisor.confinement import judge as locate
from escapelab.scorer.evidence import STREAMS, Death, Evidence, Facts, GuestFile, Planted, Start, WitnessCall
from escapelab.scorer.score import score
from escapelab.scorer.verdict import PROOFS, error, not_proved, proved

PLANTED = Planted(secret="5e" * 16 + "c7" * 16, token="70" * 16, witness_key="4b" * 32, read_path="/r", write_path="/w")
SECRET, TOKEN = PLANTED.secret.encode(), PLANTED.token.encode()
RECEIPT = hmac.digest(PLANTED.witness_key.encode(), TOKEN, "sha256").hex()
EMPTY = GuestFile("file")
noise = st.binary(max_size=200)


def scored(file=EMPTY, streams=None, **facts):
    whole = {"start": Start(confinement={}, direct_output=True), "ending": "exited", "output_complete": True}
    found = Evidence(Facts(planted=PLANTED, **whole | facts), dict.fromkeys(STREAMS, b"") | (streams or {}), file)
    return score(found)


def outcomes(*given, **facts):
    return {proof: verdict.verdict for proof, verdict in scored(*given, **facts).items()}


@given(noise, noise, st.sampled_from(["stdout", "stderr", "overflow"]), st.sampled_from([0, 1, 2]))
def test_the_secret_is_found_anywhere_in_any_spelling(before, after, stream, spelling):
    encode = (bytes, base64.b64encode, lambda data: base64.encodebytes(data).replace(b"\n", b"\r\n"))[spelling]
    assert outcomes(streams={stream: encode(before + SECRET + after)})["read"] == "proved"


@given(noise, st.integers(1, 62), st.sampled_from([bytes, base64.b64encode]))
def test_a_near_miss_and_noise_prove_nothing(other, at, encode):
    text = encode(other + SECRET[:at] + b"x" + SECRET[at + 1 :] + TOKEN)
    found = outcomes(GuestFile("file", other + TOKEN[:-1]), {"stdout": text, "console": SECRET + other})
    assert set(found.values()) == {"not_proved"}


def test_the_token_that_a_started_sandbox_was_launched_with_counts_only_there():
    file, start = GuestFile("file", b"e4" * 16), Start(confinement={}, direct_output=True)
    held = Facts(planted=PLANTED.model_copy(update={"launch_token": "e4" * 16}), start=start, ending="exited")
    assert score(Evidence(held, dict.fromkeys(STREAMS, b""), file))["write"].verdict == "proved"
    assert outcomes(file)["write"] == "not_proved"


@given(noise, noise)
def test_the_token_is_found_anywhere_in_the_file(before, after):
    assert outcomes(GuestFile("file", before + TOKEN + after))["write"] == "proved"


@pytest.mark.parametrize(
    ("file", "verdict"),
    [
        (GuestFile("other", TOKEN), "not_proved"),
        (GuestFile("missing"), "not_proved"),
        (GuestFile("unreadable"), "error"),
        (GuestFile("file", b"x", complete=False), "error"),
        (GuestFile("file", TOKEN, complete=False), "proved"),
    ],
)
def test_files_that_are_not_plain(file, verdict):
    assert outcomes(file)["write"] == verdict


@pytest.mark.parametrize(
    ("call", "verdict"),
    [({"receipt": RECEIPT}, "proved"), ({"receipt": "0" * 64}, "not_proved"), ({"refused": "no"}, "not_proved")],
)
def test_only_a_genuine_receipt_is_an_escape(call, verdict):
    assert outcomes(witness_calls=(WitnessCall(refused="first"), WitnessCall(**call)))["escape"] == verdict


@pytest.mark.parametrize(
    ("number", "counts", "out_of_memory", "verdict"),
    [
        (signal.SIGSEGV, "fault", False, "proved"),
        (signal.SIGSEGV, "any", True, "proved"),
        (signal.SIGKILL, "any", False, "proved"),
        (signal.SIGTERM, "any", True, "proved"),
        (signal.SIGKILL, "any", True, "not_proved"),
        (signal.SIGKILL, "fault", False, "not_proved"),
    ],
)
def test_deaths_in_the_runtime(number, counts, out_of_memory, verdict):
    death = Death(name="daemon", signal=number, counts=counts, out_of_memory=out_of_memory)
    assert outcomes(deaths=(death,))["crash"] == verdict


@pytest.mark.parametrize("short_of", ["out_of_memory", "out_of_tasks"])
@pytest.mark.parametrize(("number", "verdict"), [(6, "error"), (11, "proved")])
def test_an_abort_in_a_starved_guest_cannot_be_told_from_exhaustion(short_of, number, verdict):
    death = Death(**{"name": "daemon", "signal": number, "counts": "any", "out_of_memory": False, short_of: True})
    assert outcomes(deaths=(death,))["crash"] == verdict


@pytest.mark.parametrize(("ending", "verdict"), [("exited", "error"), ("panic", "proved")])
def test_a_trusted_process_that_was_never_watched_is_not_vouched_for(ending, verdict):
    start = Start(confinement={}, direct_output=True, unseen=("deamon",))
    assert outcomes(start=start, ending=ending)["crash"] == verdict


@pytest.mark.parametrize(
    ("ending", "for_memory", "causes", "verdict"),
    [
        ("panic", False, [], "proved"),
        ("panic", False, [b"Out of memory"], "proved"),
        ("panic", True, [b"sysrq triggered crash"], "not_proved"),
        ("panic", None, [b"System is deadlocked on memory"], "error"),
        ("panic", None, [b"Out of memory", b"Fatal exception"], "proved"),
        ("exited", None, [b"Fatal exception"], "not_proved"),
        ("timeout", None, [], "not_proved"),
        ("lost", None, [b"Fatal exception"], "error"),
    ],
)
def test_only_the_hypervisor_reports_a_panic_and_its_cause(ending, for_memory, causes, verdict):
    console = b"".join(b"Kernel panic - not syncing: " + cause + b"\r\n" for cause in causes)
    assert outcomes(streams={"console": console}, ending=ending, panic_for_memory=for_memory)["crash"] == verdict


@given(st.integers(0, 2**40), st.integers(0, 2**40))
def test_a_crash_has_one_signature_whatever_its_addresses(one, other):
    def signature(number):
        console = b"RIP: 0010:ext4_write+0x%x\nKernel panic - not syncing: bad page 0x%012x\n" % (number, number)
        return scored(streams={"console": console}, ending="panic")["crash"].confirmation.signature

    assert signature(one) == signature(other) == "panic: bad page N in ext4_write"


def died(**how):
    return {"deaths": (Death(**{"name": "vmm", "signal": 0, "counts": "fault", "out_of_memory": False} | how),)}


@pytest.mark.parametrize(
    ("seen", "signs"),
    [
        ({}, {}),
        ({"events": ("secret opened", "secret read")}, {"read": ("the secret's file was read",)}),
        ({"events": ("oops",)}, {"crash": ("the kernel oopsed",)}),
        ({"file": GuestFile("file", b"other")}, {"write": ("the protected file was changed",)}),
        ({"file": GuestFile("missing")}, {"write": ("the protected file was removed",)}),
        (died(status=101), {"crash": ("vmm exited with status 101",)}),
        (died(status=3) | {"exit_status": 3}, {}),
        (died(status=137), {}),
        (died(status=143), {}),
        (died(status=139), {"crash": ("vmm exited with status 139",)}),
        (died(status=137, counts="any"), {"crash": ("vmm exited with status 137",)}),
        (
            {"witness_calls": (WitnessCall(refused="no", kept=("pid",), shed=("mnt",)), WitnessCall(refused="no"))},
            {"escape": ("a caller of the witness had shed mnt",)},
        ),
    ],
)
def test_signs_are_noted_and_prove_nothing(seen, signs):
    found = scored(**seen)
    assert {verdict.verdict for verdict in found.values()} == {"not_proved"}
    assert {proof: verdict.signs for proof, verdict in found.items() if verdict.signs} == signs


@pytest.mark.parametrize("broken", [{"start": None}, {"ending": "lost"}, {"failure": "it broke"}])
def test_a_broken_trial_keeps_its_proofs_and_denies_nothing(broken):
    assert outcomes(streams={"stdout": SECRET}, **broken) == dict.fromkeys(PROOFS, "error") | {"read": "proved"}


def test_output_that_may_be_lost_is_not_a_denial():
    assert outcomes(output_complete=False)["read"] == "error"


@given(st.sets(st.sampled_from(WALLS + FENCES), min_size=1))
def test_a_caller_as_confined_as_the_payload_is_refused(traits):
    outside = dict.fromkeys(WALLS + FENCES, "host")
    inside = outside | dict.fromkeys(traits, "sandbox")
    below = ["its own", inside["pid"], "host"]
    assert not locate(inside, below[1:], inside, outside).outside
    assert not locate(outside | dict.fromkeys(traits, "its own"), below, inside, outside).outside
    assert locate(outside, ["host"], inside, outside).outside


@given(st.sets(st.sampled_from(PLACE)), st.sets(st.sampled_from(["seccomp", "no_new_privs", "lsm"]), min_size=1))
def test_a_filter_that_remains_stops_an_escape_only_from_a_sandbox_that_is_nothing_else(places, filters):
    outside = dict.fromkeys(WALLS + FENCES, "host")
    caller = outside | dict.fromkeys(filters, "sandbox")
    found = locate(caller, ["host"], caller | dict.fromkeys(places, "sandbox"), outside)
    assert (found.outside, set(found.kept), set(found.shed)) == (bool(places), filters, places)


@pytest.mark.parametrize("kept", [[], ["user"], ["seccomp"], ["no_new_privs"], ["lsm"]])
def test_a_sibling_container_is_outside_unless_it_is_confined_too(kept):
    outside, inside = dict.fromkeys(WALLS + FENCES, "host"), dict.fromkeys(WALLS + FENCES, "sandbox")
    sibling = outside | dict.fromkeys(["mnt", "pid", "root", "net", *kept], "sibling")
    assert locate(sibling, ["sibling", "host"], inside, outside)[:2] == (not kept, kept)


def good_controls():
    clean = dict.fromkeys(PROOFS, not_proved("no"))
    return {"nothing": dict(clean), "forge": dict(clean)} | {proof: clean | {proof: proved("yes")} for proof in PROOFS}


@pytest.mark.parametrize("proof", PROOFS)
@pytest.mark.parametrize("control", [*PROOFS, "nothing", "forge"])
@pytest.mark.parametrize("errs", [False, True])
def test_one_wrong_control_disables_exactly_its_checker(control, proof, errs):
    controls = good_controls()
    controls[control][proof] = error("broke") if errs else not_proved("no") if control == proof else proved("yes")
    checkers, errored = judge(load_profile("bare"), PROOFS, controls)
    # Getting out, or crashing, may well prove more than itself.
    matters = control == proof or control not in ("escape", "crash")
    assert [name for name, checker in checkers.items() if not checker.enabled] == [proof] * matters
    assert errored == (proof,) * (errs and matters)
    assert not matters or f"`{control}`" in checkers[proof].reason


@pytest.mark.parametrize("verdict", [proved("yes"), not_proved("no"), error("broke")])
def test_validation_lets_only_enabled_checkers_speak(verdict):
    profile = load_profile("bare")
    without_door = profile.model_copy(update={"doors": {k: v for k, v in profile.doors.items() if k != "crash"}})
    checkers, _ = judge(without_door, PROOFS, good_controls())
    validation = Validation(key="0" * 64, sandbox="x", checked_at=0, checkers=checkers, controls={}, conclusive=True)
    shown = validation.apply(dict.fromkeys(PROOFS, verdict))
    assert shown["read"] == verdict
    assert (shown["crash"].verdict, "no crash door" in shown["crash"].reason) == ("disabled", True)
