"""What a PyTorch model must have for lenbeam to search it. docs/training.md has an example."""

from typing import Any, Protocol

from torch import Tensor


class SteppingModel(Protocol):
    """The state is the model's own business. It has one row for each hypothesis."""

    def encode(self, source: Tensor, sizes: Tensor) -> Any:
        """The state before the first step, from padded tokens [rows, length] and sizes [rows]."""

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        """The next logits [rows, vocabulary] and state, from each row's last token [rows]."""

    def reorder(self, state: Any, parents: Tensor) -> Any:
        """The state whose row i continues the row parents[i]. Rows may be repeated or dropped."""

    def predict_length(self, state: Any) -> Tensor | None:
        """Whole numbers of tokens [rows], from the state before the first step."""

    def attention(self, state: Any) -> Tensor:
        """The weights [rows, source length] of the step that gave this state."""
