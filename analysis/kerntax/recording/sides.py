"""Which side each is compared with, where commands are crossed with modes."""

from collections.abc import Sequence

from kerntax.recording.modes import RecordedMode


def counterparts(modes: Sequence[RecordedMode], baseline: str) -> dict[str, str]:
    """What each side is compared with, by name, so that each pair differs in one thing.

    A side with another command than the baseline's meets that command in its own mode and boots.
    """
    label = next((mode.command_label for mode in modes if mode.name == baseline), None)
    with_that_command = {
        (part.recording.path, part.entry.setting): mode.name
        for mode in modes
        if label and mode.command_label == label
        for part in mode.parts
    }
    return {
        mode.name: baseline
        if mode.command_label == label
        else with_that_command.get((mode.first.path, mode.parts[0].entry.setting), baseline)
        for mode in modes
    }
