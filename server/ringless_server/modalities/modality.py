"""What a way of telling birds apart must give: its data, its candidates, and its answers for a bundle."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from ringless_models.splits import Origins, Split
from ringless_models.training.candidate import Candidate
from ringless_models.training.selection import Chosen
from ringless_models.training_settings import RecipeEntry, SightSettings, VoiceSettings
from ringless_server.inference.bundle_under_test import BundleUnderTest
from ringless_server.registry.provenance import Provenance, TrainedIdentifier, TrainedModel
from ringless_server.registry.training_files import TrainingFile
from ringless_server.study.folder import Study
from ringless_shared.frozen import Frozen
from ringless_shared.protocol.bundle import Models, SightSpec, VoiceSpec

if TYPE_CHECKING:
    from ringless_models.training.loop import Job

type Spec = SightSpec | VoiceSpec
type Admits = Callable[[str, int, str], bool]
"""Whether a bird, on a day, with a kind of call, may be used for a test."""


@dataclass(frozen=True)
class Task:
    """What one network learns from. `files` has an entry for each row of the `split`.

    `candidate` applies the named recipe to it. On a warm start it also gets the last model's spec.
    """

    files: list[TrainingFile]
    split: Split
    candidate: Callable[[Job, str, Spec | None], Candidate]


@dataclass(frozen=True)
class Dataset:
    """`settings` are those that training will use. `record` completes the model's record, given a result per task."""

    tasks: list[Task]
    notes: list[str]
    settings: dict[str, Frozen]
    record: Callable[[TrainedModel, list[Chosen]], TrainedIdentifier]


@dataclass(frozen=True)
class Case:
    """A visit or a call. `embed` gives each bundle's embeddings of it, which are none if it did not see the bird."""

    individual: str
    day: int
    kind: str
    embed: Callable[[], list[list[np.ndarray]]]


@dataclass(frozen=True)
class Newcomers:
    """For the gallery of one kind."""

    kind: str
    embeddings: np.ndarray
    origins: Origins
    files: list[TrainingFile]


class Modality(ABC):
    """For one group of a study's stations. `things` and `cases_are` are words for its messages."""

    part: ClassVar[Literal["sight", "voice"]]
    things: ClassVar[str]
    cases_are: ClassVar[str]
    recipes: ClassVar[dict[str, RecipeEntry]]
    settings: SightSettings | VoiceSettings

    def __init__(self, study: Study, group: str, recipe: str | None = None) -> None:
        """A `recipe` that is not one of its own is meant for another modality."""
        self.study, self.group = study, group
        self.settings = getattr(study.settings, self.part)
        if recipe == "auto" or recipe in self.recipes:
            self.settings = self.settings.model_copy(update={"recipe": recipe})

    def trained(self, provenance: Provenance) -> TrainedIdentifier | None:
        return getattr(provenance, self.part)

    @abstractmethod
    def specs(self, models: Models) -> Mapping[str, Spec]:
        """By kind."""

    def obstacle(self, recipe: str) -> str | None:
        """Why the group's stations could not run this recipe, if they could not."""
        return None

    def preceding(self, models: Models) -> list[Frozen]:
        """The specs of the other models that its answers depend on."""
        return []

    @abstractmethod
    def labelled(self, as_of: float) -> list[TrainingFile]:
        """All that could have been trained on by then."""

    @abstractmethod
    def inputs(self, as_of: float, provenance: Provenance, required: bool) -> list[object] | None:
        """All that the model would depend on, for its fingerprint. None leaves the model as it is."""

    @abstractmethod
    def dataset(self, as_of: float, provenance: Provenance, draft: Path, recipes: list[str]) -> Dataset:
        """Raises TooLittleData if there is nothing to train."""

    @abstractmethod
    def cases(self, bundles: Sequence[BundleUnderTest], admits: Admits, most: int, unseen: bool) -> list[Case]:
        """Shared evenly among the birds. With `unseen`, only from known days that no preceding model trained on."""

    @abstractmethod
    def newcomers(self, bundle: BundleUnderTest, known: set[str]) -> tuple[list[Newcomers], list[str]]:
        """The labelled birds that are not `known`, and notes. Raises TooLittleData if there are none."""
