"""Comparing a candidate with the running bundle, and deploying only what passes."""

from pathlib import Path

from ringless_server.evaluation.by_detector import compare_detectors
from ringless_server.evaluation.by_finder import compare_finders
from ringless_server.evaluation.by_identity import compare_identities
from ringless_server.evidence.names import Names
from ringless_server.fleet.deployments import deploy, deployed
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.modalities import MODALITIES
from ringless_server.registry.bundles import group_of
from ringless_server.registry.decision import Decision, read_decision
from ringless_server.registry.withdrawals import taken_back
from ringless_server.study.folder import Study
from ringless_shared.errors import HeldBack, RinglessError


def examine(study: Study, candidate: Path, group: str) -> Decision | None:
    """None if there is no other bundle to compare it with."""
    running = deployed(study, group)
    if running in (None, candidate.name):
        return None

    with study.store.connect() as connection:
        names = Names(connection)
    old, new = BundleUnderTest(study.bundles / str(running), names), BundleUnderTest(candidate, names)
    findings = [compare(study, group, old, new) for compare in (compare_finders, compare_detectors)]
    findings += [compare_identities(modality(study, group), old, new) for modality in MODALITIES]
    return Decision(against=str(running), findings=[finding for finding in findings if finding])


def decide(study: Study, folder: Path, group: str) -> Decision | None:
    """The decision that was made with the bundle, unless another runs by now or more evidence may have come."""
    decision, own = read_decision(folder), group_of(folder) == group
    if not (decision and own and decision.against == deployed(study, group) and decision.outcome != "thin"):
        decision = examine(study, folder, group)
        # What a bundle is worth to another group says nothing of its own.
        if decision and own:
            decision.save(folder)
    return decision


def describe(decision: Decision | None) -> list[str]:
    return [*(finding.text for finding in decision.findings), f"Gate: {decision.summary}."] if decision else []


def deploy_if_passed(study: Study, folder: Path, group: str, decision: Decision | None, at_once: bool = False) -> str:
    """For a bundle that no person has picked by name."""
    number = int(folder.name.split("-")[0])
    if why := taken_back(study).get(folder.name):
        raise HeldBack(f"bundle {folder.name} was not deployed again, since {why}")
    if decision and not decision.lets_through:
        advice = {
            "worse": f"`ringless deploy {number} --force` overrules that",
            "thin": f"Try again after more days, or decide for yourself with `ringless deploy {number}`",
        }[decision.outcome]
        raise HeldBack(f"bundle {folder.name} was not deployed: {decision.summary}. {advice}.")
    return deploy(study, folder, group, at_once)


def deploy_by_name(study: Study, folder: Path, group: str, at_once: bool, force: bool) -> str:
    """A person may act on thin evidence, or return to an old bundle. One that the gate found worse takes `force`."""
    decision = read_decision(folder)
    if decision and decision.outcome == "worse" and not (force or decision.overruled):
        raise RinglessError(f"bundle {folder.name} was not deployed: {decision.summary}. --force overrules that.")
    name = deploy(study, folder, group, at_once)
    if decision and not decision.lets_through:
        decision.model_copy(update={"overruled": True}).save(folder)
    return name
