"""Which kind of profile a file's name asks for, and the profiles that `kerntax export` writes."""

from collections.abc import Sequence
from pathlib import Path

from kerntax.cli.writing import check_output, file_stems, say_written, write_bytes
from kerntax.render.profiles.pprof import render_pprof
from kerntax.render.profiles.speedscope import render_speedscope
from kerntax.stacks.profile import Profile
from kerntax.stacks.secrets import masked_profiles

PROFILE_FORMATS = {"pprof": (".pb.gz", ".pprof"), "speedscope": (".speedscope.json",)}


def profile_format(output: Path) -> str | None:
    name = output.name.lower()
    return next((form for form, endings in PROFILE_FORMATS.items() if name.endswith(endings)), None)


def write_profiles(
    form: str, output: Path, found: Sequence[tuple[str, Profile]], sources: Sequence[Path]
) -> None:
    """Each profile with its kind: in one file for speedscope, and in a folder for pprof."""
    profiles = masked_profiles(*(profile for _, profile in found))
    if form == "speedscope":
        write_bytes(output, render_speedscope(profiles))
        say_written(output)
        return
    kinds = [kind for kind, _ in found]
    stems = file_stems(f"{kind}-{one.mode}" for kind, one in zip(kinds, profiles, strict=True))
    files = [output / f"{stem}.pb.gz" for stem in stems]
    output.mkdir(parents=True, exist_ok=True)
    for file in files:
        check_output(file, sources)
    for kind, profile, file in zip(kinds, profiles, files, strict=True):
        write_bytes(file, render_pprof(kind, profile))
        say_written(file)
