"""Telling the user how good a bundle is: a few lines for the terminal, and a page that stands alone."""

from matplotlib.figure import Figure

from ringless_models.metrics.calibration import ENOUGH_STRANGERS, Calibration
from ringless_models.metrics.identity_figures import Compared, IdentityFigures
from ringless_models.metrics.rate import Rate
from ringless_models.metrics.sound_figures import FILES_TO_TEST
from ringless_server.evaluation.gate import describe
from ringless_server.html_templates import svg_text, templates
from ringless_server.registry.decision import Decision
from ringless_server.registry.provenance import Provenance, TrainedDetector, TrainedSight, TrainedVoice
from ringless_shared.protocol.bundle import SoundInput


def _percent(rate: Rate) -> str:
    low, high = rate.interval
    return f"{rate.share:.1%} (95% interval {low:.0%} to {high:.0%})"


def _beside(other: Compared) -> str:
    name = f"recipe {other.recipe}" if other.learns else f"with no training, recipe {other.recipe}"
    stopped = ", so its training was stopped" if other.stopped else ""
    return f"{name} had {other.top1.share:.1%} against {other.chosen_top1.share:.1%} on {other.top1.of}{stopped}"


def _on_identifier(title: str, recipe: str, figures: IdentityFigures, things: str, recorded: str) -> list[str]:
    naming, strangers = figures.naming, len(figures.calibration.strangers)
    lines = [
        f"{title}: {len(figures.trained_on)} individuals, by recipe {recipe}. Of {naming.top1.of} held-out {things}, "
        f"the nearest match is right for {_percent(naming.top1)}; {naming.named_rightly.share:.1%} are named rightly "
        f"and {naming.named_wrongly.share:.1%} wrongly."
    ]
    if figures.compared:
        lines.append(f"In top-1 on the same {things}, {'; '.join(map(_beside, figures.compared))}.")
    if strangers < ENOUGH_STRANGERS:
        lines.append(
            f"The threshold for unknown is not calibrated well, as only {strangers} of the birds played a stranger. "
            "It is set high, so that known birds are often called unknown."
        )
    if within_day := [name for name, how in figures.split_otherwise.items() if how != "its own days"]:
        ways = " or ".join(sorted({figures.split_otherwise[name] for name in within_day}))
        lines.append(
            f"{len(within_day)} birds were not {recorded} on two known days and were split by {ways}, "
            "which flatters them."
        )
    if figures.set_aside:
        lines.append(f"Set aside {len(figures.set_aside)} {things} whose labels look wrong; the report lists them.")
    return lines


def _on_detector(detector: TrainedDetector) -> list[str]:
    figures = detector.figures
    lines = [f"Detector: {', '.join(detector.spec.kinds)}; {_band(detector.spec.input)}."]
    if figures.found:
        found = ", ".join(f"{rate.hits} of {rate.of} {kind}" for kind, rate in figures.found.items())
        lines.append(f"In held-out files it found {found}, and {figures.false_calls} calls where none was marked.")
    else:
        lines.append(f"It is untested, since a kind needs {FILES_TO_TEST} files to hold one out. Try `ringless find`.")
    return lines + detector.notes


def _band(input: SoundInput) -> str:
    return f"calls of about {input.call_seconds:g} s, from {input.low:g} to {input.high:g} Hz"


def _on_voice(voice: TrainedVoice) -> list[str]:
    lines = []
    for figures in voice.figures:
        title, recipe = f"Voice ({', '.join(figures.kinds)})", voice.specs[figures.kinds[0]].recipe
        lines += _on_identifier(title, recipe, figures, "calls", "heard")
    return lines + voice.notes


def _on_sight(sight: TrainedSight) -> list[str]:
    lines, accuracy = (
        _on_identifier("Sight", sight.spec.recipe, sight.figures, "pictures", "seen"),
        sight.figures.accuracy,
    )
    if accuracy.background_alone.interval[0] > 2 / len(accuracy.birds):
        reach = (
            " Masking keeps it from the model in whole pictures, but not in cropped ones." if sight.spec.masked else ""
        )
        lines.append(
            f"The background alone tells the bird in {accuracy.background_alone.share:.0%} of pictures.{reach}"
        )
    return lines + sight.notes


def headlines(provenance: Provenance) -> list[str]:
    lines = []
    if any(part.trial for part in provenance.parts):
        lines.append("This is a trial: --steps cut its training short. Commands use it only if you name it.")
    if warm := [
        name for name, part in (("sight", provenance.sight), ("voice", provenance.voice)) if part and part.warm_starts
    ]:
        lines.append(
            f"The {' and '.join(warm)} model had a warm start from the last. --fresh compares the recipes anew."
        )
    if provenance.finder:
        found = provenance.finder.figures["int8"]
        lines.append(
            f"Finder: F1 {found.f1:.3f} on {found.pictures} pictures held out by {provenance.finder.split}; "
            f"{found.crowds_passed} of {found.crowds} crowds passed as one bird."
        )
        lines += provenance.finder.notes
    if provenance.sight:
        lines += _on_sight(provenance.sight)
    if provenance.detector:
        lines += _on_detector(provenance.detector)
    if provenance.voice:
        lines += _on_voice(provenance.voice)
    return lines


def _trade_off(calibration: Calibration) -> str:
    figure = Figure((8, 3.3), layout="constrained")
    against, along = figure.subplots(1, 2)
    thresholds = [point.threshold for point in calibration.curve]
    kept = [100 * point.known_kept for point in calibration.curve]
    accepted = [100 * point.strangers_accepted for point in calibration.curve]
    against.plot(accepted, kept, color="#1b6ca8")
    against.axvline(100 * calibration.aim, color="grey", linestyle="--", label="aim")
    against.set(xlabel="strangers accepted, %", ylabel="known birds kept, %", xlim=(-1, 100), ylim=(0, 101))
    along.plot(thresholds, kept, color="#1b6ca8", label="known birds kept")
    along.plot(thresholds, accepted, color="#c8501e", label="strangers accepted")
    along.axvline(calibration.threshold, color="grey", linestyle="--", label="threshold")
    along.set(xlabel="threshold", ylabel="%")
    for axes in (against, along):
        axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="small")
        axes.spines[["top", "right"]].set_visible(False)
    return svg_text(figure)


def render_report(name: str, provenance: Provenance, decision: Decision | None) -> str:
    page = templates.get_template("report.html")
    return page.render(
        name=name,
        headlines=headlines(provenance) + describe(decision),
        trade_off=_trade_off,
        band=_band,
        **dict(provenance),
    )
