"""Works through a list on the card, and goes on in a new process if an item ruins the old one."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.measure.isolate import NoTimeError, Send

Item = TypeVar("Item")
# Runs work on the card in a new process, and yields what that sends.
OnTheCard = Callable[[Callable[[Device, Send], None]], Iterator[Any]]


class _Step(NamedTuple):
    has_ended: bool
    result: Any = None


def one_by_one(
    items: list[Item],
    on_the_card: OnTheCard,
    prepare: Callable[[Device, Send, Item], Callable[[], Any]],
) -> Iterator[tuple[Item, Any]]:
    """Takes each item off the list, and yields it with the result of its call or a NoTimeError.

    What goes wrong in `prepare` is no fault of the item, so that is raised.
    """

    def work(device: Device, send: Send) -> None:
        for item in tuple(items):
            call = prepare(device, send, item)
            send(_Step(has_ended=False))
            send(_Step(has_ended=True, result=call()))

    while items:
        has_begun = False
        try:
            for step in (each for each in on_the_card(work) if isinstance(each, _Step)):
                has_begun = not step.has_ended
                if step.has_ended:
                    yield items.pop(0), step.result
        except NoTimeError as failure:
            if not has_begun:
                raise
            yield items.pop(0), failure
