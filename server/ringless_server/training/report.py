"""Telling the user how good a bundle is: a few lines for the terminal, and a page that stands alone."""

from ringless_models.metrics.calibration import LEAST_BIRDS, LEAST_STRANGER_PICTURES, Calibration
from ringless_models.metrics.sound_figures import FILES_TO_TEST, VoiceFigures
from ringless_models.training.sight.figures import SightFigures
from ringless_server.evaluation.gate import describe
from ringless_server.html_templates import svg_text, templates
from ringless_server.registry.decision import Decision
from ringless_server.registry.provenance import Provenance, TrainedDetector, TrainedSight, TrainedVoice
from ringless_shared.protocol.bundle import SoundInput


def _weak_evidence(figures: SightFigures | VoiceFigures, things: str, seen: str) -> list[str]:
    lines = []
    if not figures.calibration.strangers:
        lines.append(
            f"The threshold for unknown is not calibrated, which takes {LEAST_BIRDS} birds, a third of them with "
            f"{LEAST_STRANGER_PICTURES} {things} in all. It is a cautious guess, and strangers may get names."
        )
    if within_day := [name for name, how in figures.split_otherwise.items() if how != "its own days"]:
        ways = " or ".join(sorted({figures.split_otherwise[name] for name in within_day}))
        lines.append(
            f"{len(within_day)} birds were not {seen} on two known days and were split by {ways}, which flatters them."
        )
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
        lines.append(
            f"Voice ({', '.join(figures.kinds)}): {len(figures.trained_on)} individuals. Of {figures.top1.of} held-out "
            f"calls, the nearest match is right for {figures.top1.share:.1%}; {figures.named_rightly.share:.1%} are "
            f"named rightly and {figures.named_wrongly.share:.1%} wrongly."
        )
        lines += _weak_evidence(figures, "calls", "heard")
        if figures.set_aside:
            lines.append(f"Set aside {len(figures.set_aside)} calls whose labels look wrong; the report lists them.")
    return lines + voice.notes


def _cautions(sight: TrainedSight) -> list[str]:
    figures, accuracy = sight.figures, sight.figures.accuracy
    lines = _weak_evidence(figures, "pictures", "seen")
    if accuracy.background_alone.interval[0] > 2 / len(accuracy.birds):
        reach = (
            "Masking keeps it from the model in whole pictures, but not in cropped ones." if sight.spec.masked else ""
        )
        lines.append(
            f"The background alone tells the bird in {accuracy.background_alone.share:.0%} of pictures. {reach}".strip()
        )
    if figures.set_aside:
        lines.append(f"Set aside {len(figures.set_aside)} pictures whose labels look wrong; the report lists them.")
    return lines


def headlines(made: Provenance) -> list[str]:
    lines = []
    if any(part.trial for part in made.parts):
        lines.append("This is a trial: --steps cut its training short.")
    if went_on := [name for name, part in (("sight", made.sight), ("voice", made.voice)) if part and part.gone_on]:
        lines.append(f"The {' and '.join(went_on)} training went on from the last network. --fresh starts anew.")
    if made.finder:
        found = made.finder.figures["int8"]
        lines.append(
            f"Finder: F1 {found.f1:.3f} on {found.pictures} pictures held out by {made.finder.split}; "
            f"{found.crowds_passed} of {found.crowds} crowds passed as one bird."
        )
        lines += made.finder.notes
    if made.sight:
        figures, accuracy = made.sight.figures, made.sight.figures.accuracy
        lines.append(
            f"Sight: {len(figures.trained_on)} individuals. Of {accuracy.top1.of} held-out pictures, "
            f"the nearest match is right for {accuracy.top1.share:.1%}; "
            f"{accuracy.named_rightly.share:.1%} are named rightly and "
            f"{accuracy.named_wrongly.share:.1%} wrongly."
        )
        lines += _cautions(made.sight) + made.sight.notes
    if made.detector:
        lines += _on_detector(made.detector)
    if made.voice:
        lines += _on_voice(made.voice)
    return lines


def _trade_off(calibration: Calibration) -> str:
    from matplotlib.figure import Figure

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


def render_report(name: str, made: Provenance, decision: Decision | None) -> str:
    page = templates.get_template("report.html")
    return page.render(
        name=name, headlines=headlines(made) + describe(decision), trade_off=_trade_off, band=_band, **dict(made)
    )
