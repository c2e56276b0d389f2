"""`ringless import sounds`: examples for the detector."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from ringless_server.db.schema import NOISE
from ringless_server.imports.account import Account, counted
from ringless_server.imports.run import DEFAULTS, ImportOptions, importing
from ringless_server.imports.selections import TABLES, read_selections
from ringless_server.imports.selections.marks import Marks
from ringless_server.imports.sound_files import SoundFacts, amend, measure, take_sound
from ringless_server.parallel import successes
from ringless_server.progress import progress
from ringless_server.study.folder import Study
from ringless_shared.errors import RinglessError
from ringless_shared.io.folders import SOUNDS, walk
from ringless_shared.io.media_lists import kind_name
from ringless_shared.io.tables import TableOptions
from ringless_shared.records import ANY_CALL, DUET

_LABELS_ENDING = re.compile(r"[_ -]labels?$")


def _names_for(table: Path) -> list[str]:
    """The recordings that a table may be named for, likeliest first. Programs add endings like `.Table.1`."""
    parts = _LABELS_ENDING.sub("", table.stem.casefold()).split(".")
    return [table.stem.casefold(), *(".".join(parts[:count]) for count in range(len(parts), 0, -1))]


def _tables_in(options: TableOptions, used: set[Path], columns: set[str], folder: Path) -> dict[Path, Marks]:
    """The selections for each of a folder's recordings that a table there is named for, or names.

    The tables that gave them are added to `used`, and the columns that gave their kinds to `columns`.
    """
    files = [file for file in sorted(folder.iterdir()) if not file.name.startswith(".")]
    sounds = {
        name.casefold(): file for file in files if file.suffix.lower() in SOUNDS for name in (file.stem, file.name)
    }
    found: dict[Path, Marks] = defaultdict(set)
    for table in (file for file in files if file.suffix.lower() in TABLES):
        own = next((sounds[name] for name in _names_for(table) if name in sounds), None)
        if own or re.search(r"selection|birdnet.*(table|results)|\.data$", table.name, re.IGNORECASE):
            for name, marks in read_selections(table, options, columns).items():
                if not (sound := sounds.get(Path(name or "").stem.casefold()) if name else own):
                    raise RinglessError(
                        f"{table} is for {name or 'a recording of its own name'}, which is not beside it"
                    )
                found[sound] |= marks
                used.add(table)
    return dict(found)


def _folder_kind(file: Path, root: Path, several: bool) -> str | None:
    """A folder given alone, with the files directly in it, is taken for a kind only if it has a usual kind's name."""
    folders = file.relative_to(root).parts[:-1]
    kind = kind_name(folders[0] if folders else file.resolve().parent.name, str(file))
    if (folders and folders[0].lower() == "none") or kind == "background":
        return NOISE
    return kind if folders or several or kind in ("male", "female", DUET, NOISE) else None


def _recordings(
    root: Path, tables_in: Callable[[Path], dict[Path, Marks]], options: TableOptions, others: list[Path]
) -> dict[Path, Path]:
    """Each with the path that its folders count from. A table stands for the recordings that it describes."""
    if not (root.is_file() and root.suffix.lower() in TABLES):
        return dict.fromkeys(walk([root], SOUNDS, pass_over=others.append), root)
    named = {Path(name).stem.casefold() for name in read_selections(root, options) if name} | {*_names_for(root)}
    return {file: file for file in tables_in(root.parent) if named & {file.stem.casefold(), file.name.casefold()}}


def _facts(marks: Marks | None, kind: str | None, folder_kind: str | None) -> SoundFacts:
    if marks is None:
        return {"kind": kind or folder_kind, "selections": None}
    usual = kind or (folder_kind if folder_kind in ("male", "female") else ANY_CALL)
    calls = sorted((start, end, marked or usual) for start, end, marked in marks if marked != NOISE)
    return {"kind": None if calls else NOISE, "selections": [list(call) for call in calls] or None}


def import_examples(
    study: Study, paths: list[Path], kind: str | None = None, relabel: bool = False, options: ImportOptions = DEFAULTS
) -> Account:
    """A recording with a table takes its kinds from there, and a corrected table replaces the old one.

    Otherwise `kind`, or else its folder, says what a recording holds.
    """
    with importing(study, "sounds", paths, options) as run:
        account, kinds, tables, others = run.account, Counter[str](), set[Path](), list[Path]()
        tables_in = cache(partial(_tables_in, options, tables, columns := set[str]()))
        # A mistake in any table stops the import before it has taken anything.
        examples = {
            file: _facts(tables_in(file.parent).get(file), kind, _folder_kind(file, base, len(paths) > 1))
            for root in paths
            for file, base in _recordings(root, tables_in, options, others).items()
        }
        for other in others:
            if other not in tables:
                account.pass_over(other)
        if not examples:
            raise account.nothing_in(paths, "recordings")
        files = progress(examples, "Importing sounds", len(examples))
        for file, sound in successes(partial(measure, study, "example"), files, account.skipped):
            facts = examples[file]
            try:
                if not any(facts.values()):
                    raise RinglessError(f"{file} has no table and is in no kind's folder; --kind NAME gives it one")
                held, new = take_sound(run, sound, facts["kind"] or "marked", facts)
                if facts["kind"] not in (None, held["kind"]) and not relabel:
                    raise RinglessError(
                        f"{file} is already {held['kind'] or 'marked by a table'}; --relabel changes that"
                    )
                with run.step() as change:
                    amend(change, sound, facts)
            except RinglessError as error:
                account.skipped.append(str(error))
                continue
            account.count_file(new)
            kinds.update([str(call[2]) for call in facts["selections"] or []] or [str(facts["kind"])])
        account.notes.append(f"They hold: {', '.join(f'{count} {name}' for name, count in sorted(kinds.items()))}.")
        if tables:
            account.notes.append(f"Their calls are marked by {counted(len(tables), 'table')}.")
        if columns:
            account.notes.append(f"Their kinds are from the column {' or '.join(sorted(columns))}.")
        return account
