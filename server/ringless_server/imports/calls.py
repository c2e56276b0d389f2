"""`ringless import calls` and `ringless import background`."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from functools import partial
from pathlib import Path

from ringless_models.sound.origin import Origin, origin_of
from ringless_server.db import schema
from ringless_server.imports.account import Account, some_of
from ringless_server.imports.labelling import Labelling
from ringless_server.imports.listing import LIST_COLUMNS, Listing
from ringless_server.imports.media import day_and_time, time_source
from ringless_server.imports.run import DEFAULTS, ImportOptions, importing
from ringless_server.imports.sound_files import Measured, SoundFacts, amend, measure, take_sound
from ringless_server.parallel import successes
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import SOUNDS, walk
from ringless_shared.io.media_lists import DATE_COLUMNS, Listed, is_blank, kind_name

_COLUMNS = (*LIST_COLUMNS, "kind", "sex", "song", "site", "recorder")


def _given(item: Listed) -> dict[str, str]:
    return {name: text for name, text in item.columns.items() if not is_blank(text)}


def _call_time(item: Listed, origin: Origin) -> tuple[datetime | None, bool, str]:
    """The moment, whether it has a time of day, and its source."""
    listed = set(DATE_COLUMNS) & set(_given(item))
    if origin.moment and (
        not listed or (not item.timed and item.moment and item.moment.date() == origin.moment.date())
    ):
        return origin.moment, True, origin.source
    return item.moment, item.timed, item.time_source


def call_facts(zone: tzinfo, item: Listed, origin: Origin | None = None) -> SoundFacts:
    """What a list says of a call, and where it is silent, what the file says."""
    given, origin = _given(item), origin or origin_of(item.path)
    moment, timed, _ = _call_time(item, origin)
    # A bird's folder says nothing of the recorder.
    recorder = (
        None
        if origin.recorder_is_folder and origin.recorder.casefold() == str(item.individual).casefold()
        else origin.recorder
    )
    site = given.get("site", "").casefold() or None
    return {
        **day_and_time(zone, moment, timed),
        "station": given.get("recorder") or item.station or recorder,
        "site": site,
        "kind": kind_name(given.get("kind") or given.get("sex", ""), str(item.path)),
        # Songs may be numbered afresh for each bird or site.
        "song": f"{site or ''}/{given['song'].casefold()}" if "song" in given else None,
    }


def import_calls(
    study: Study,
    paths: list[Path],
    individual: str | None = None,
    kind: str | None = None,
    *,
    relabel: bool = False,
    levels: Sequence[str] = (),
    options: ImportOptions = DEFAULTS,
) -> Account:
    """`individual` and `kind` hold for every call, whatever its list or folder says."""

    def read(item: Listed) -> tuple[Measured, Origin]:
        origin = origin_of(item.path, options.order)
        if origin.ambiguity and not item.moment:
            raise RinglessError(origin.ambiguity)
        return measure(study, "call", item.path), origin

    with importing(study, "calls", paths, options) as run:
        account, birds, unlabelled = run.account, set(), 0
        listing = Listing(run, paths, SOUNDS, individual=individual, columns=_COLUMNS, levels=levels)
        if not listing.count:
            raise account.nothing_in(paths, "sound files")
        labelling = Labelling(run.connection, schema.call_labels, relabel)
        for item, (sound, origin) in successes(read, listing.items("Importing calls"), account.skipped):
            try:
                facts = call_facts(study.zone, item, origin)
                facts["kind"] = kind or facts["kind"]
                held, new = take_sound(run, sound, item.individual or "unlabelled", facts)
                if facts["kind"] and held["kind"] not in (None, facts["kind"]) and not relabel:
                    raise RinglessError(f"{item.path} is already {held['kind']}; --relabel makes it {facts['kind']}")
            except RinglessError as error:
                account.skipped.append(str(error))
                continue
            # A list corrects what an earlier import took from the file, and a bare file only fills gaps.
            open_to_change = [name for name in facts if item.columns or name == "kind" or not held.get(name)]
            with run.step() as change:
                amend(change, sound, {name: facts.get(name) for name in open_to_change if facts.get(name)})
                try:
                    unlabelled += not labelling.label(change, sound.key, item)
                except RinglessError as error:
                    account.skipped.append(str(error))
                    continue
            moment, timed, source = _call_time(item, origin)
            account.time_sources[time_source(study.zone, moment, source, timed)] += new
            account.count_file(new)
            birds.add(item.individual)
        account.notes.append(f"They are of {len(birds - {None})} named individuals.")
        if unlabelled:
            account.notes.append(
                f"{unlabelled} have no label. Give the folder that holds one folder per bird, or --individual NAME, "
                "or import a table of nests."
            )
        return account


def import_background(study: Study, folders: list[Path], options: ImportOptions = DEFAULTS) -> Account:
    """A file's site is the folder under the one given or, if there is none, the folder that it is in."""
    with importing(study, "backgrounds", folders, options) as run:
        account, sites = run.account, set()
        roots = {file: root for root in folders for file in walk([root], SOUNDS, pass_over=account.pass_over)}
        if not roots:
            raise account.nothing_in(folders, "sound files")
        files = progress(roots, "Importing background", len(roots))
        for file, sound in successes(partial(measure, study, "background"), files, account.skipped):
            site = (*file.relative_to(roots[file]).parts[:-1], file.resolve().parent.name)[0].casefold()
            account.count_file(take_sound(run, sound, site, {"site": site})[1])
            sites.add(site)
        account.notes.append(f"They are from {len(sites)} sites: {some_of(sites)}.")
        return account
