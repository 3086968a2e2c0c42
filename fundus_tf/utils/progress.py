"""What a long job tells its user, on standard error."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

# No markup: messages quote file names and labels.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    """Print one line."""
    console.print(message)


def track[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """A bar in a terminal or notebook; in a log, a line for each tenth of a long job."""
    if console.is_terminal or console.is_jupyter:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True) as bar:
            yield from bar.track(items, total, description=description)
        return
    for done, item in enumerate(items, 1):
        yield item
        if done % max(total // 10, 500) == 0:
            say(f"{description}: {done} of {total}")
