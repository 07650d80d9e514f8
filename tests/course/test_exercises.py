import pytest
import torch

from pcl_kit.course.exercises import check
from pcl_kit.course.lesson import Lesson


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (..., "there is no answer"),
        (torch.tensor([1.0, 2], requires_grad=True), "Right: [1 2]"),
        ([2, 1], "swapped"),
        (3, "shape (), and should have (2,)"),
        ([1, float("nan")], "entry [1] is nan, and should be 2"),
    ],
)
def test_a_check_says_what_is_wrong(answer, message, capsys):
    assert check(answer, [1, 2], {"swapped": [2, 1]}) == message.startswith("Right")
    assert message in capsys.readouterr().out


def test_a_lessons_statements_bind_only_on_its_own_data(capsys):
    with pytest.raises(AssertionError, match="the text says that up is down"):
        Lesson().confirm(False, "up is down")
    Lesson("my_shapes").confirm(False, "up is down")
    assert "untrue that up is down" in capsys.readouterr().out
