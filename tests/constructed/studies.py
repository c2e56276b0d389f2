"""Studies with one bundle of constructed models."""

from constructed.models import in_place_of_training
from constructed.sounds import SHAPE, sing
from ringless_models.training_settings import DetectorSettings, FinderSettings, SightSettings, VoiceSettings
from ringless_server.demo.listening import import_last_season
from ringless_server.imports.boxes import import_boxes
from ringless_server.imports.pictures import import_pictures
from ringless_server.training.pipeline import Options, retrain
from scaffold import make_study


def _retrain(study):
    with in_place_of_training():
        retrain(study, Options())
    study.store.dispose()


def make_seeing(folder, seasons):
    finder, sight = FinderSettings(size=192, steps=2, teacher="none"), SightSettings(recipe="compact", size=64, steps=2)
    study = make_study(folder / "study", finder=finder, sight=sight)
    import_pictures(study, [seasons / name / "list.csv" for name in ("north", "south")])
    import_boxes(study, [seasons / name / "outlines.json" for name in ("north", "south")])
    _retrain(study)


def make_hearing(folder):
    detector, voice = DetectorSettings(steps=2), VoiceSettings(recipe="compact", steps=2)
    study = make_study(folder / "study", sound=SHAPE, detector=detector, voice=voice)
    import_last_season(study, folder / "last-season", sing)
    _retrain(study)
