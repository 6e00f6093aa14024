"""A run's steps as bars in time."""

import time
from typing import NamedTuple

from starlette.requests import Request

from flowtool.console.links import Pager, pager
from flowtool.engine.run import Receipt
from flowtool.service.browsing.story import Story
from flowtool.service.replies import Reply

_ROWS_PER_PAGE = 100
_ALL_ROWS_UP_TO = 40
_DEEPEST = 3


class Row(NamedTuple):
    """`left` and `width` are percentages of the run's time."""

    receipt: Reply
    depth: int
    seconds: float
    left: float
    width: float


def timeline(request: Request, story: Story) -> tuple[list[Row], Pager]:
    receipts = story.nested() if len(story.receipts) <= _ALL_ROWS_UP_TO else story.outermost()
    page = pager(request, "rows", _ROWS_PER_PAGE, len(receipts))
    now = story.run.ended or time.time()
    start = receipts[0].started if receipts else now  # after a retry, that of the latest try
    span = max(now - start, 1e-6)

    def row(receipt: Receipt) -> Row:
        seconds = max(0, (receipt.ended or now) - receipt.started)
        left = min(100 * (receipt.started - start) / span, 99)
        return Row(story.describe(receipt), _depth(receipt), seconds, left, max(100 * seconds / span, 1))

    return list(map(row, receipts[page.first : page.last])), page


def _depth(receipt: Receipt) -> int:
    is_in_block = len(receipt.node.at) > 2  # a path does not show a plain group or a branch
    return min((receipt.path.count("/") or is_in_block) + receipt.is_item, _DEEPEST)
