"""What a model is: its window, its network, its loss, and the estimates that users get from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int, PRNGKeyArray

from data_pipeline.scaling import Scaling
from data_pipeline.windows import Geometry, Targets
from experiments.engine import settings as flat_settings
from experiments.engine.execution import Execution
from experiments.engine.recipe import Recipe
from experiments.engine.types import Outputs, Variables

# Nothing would call or read these on a task, so a subclass that has one is refused. Each has its right place here.
MISPLACED = {
    "watts": "`rescale` or `estimate`",
    "merit": "`selection_score`",
    "corrupt": "`mask_batch` of its recipe",
    "adopt": "`load_pretrained` of its recipe",
}
RECIPE_HOOKS = (
    "optimiser",
    "schedule",
    "mask_batch",
    "pretraining",
    "load_pretrained",
    "for_dataset",
    "for_fine_tuning",
)
RECIPE_FLAGS = ("labels", "fixed_budget", "padded", "takes_new_appliances")
MISPLACED |= {name: f"`{name}` of its recipe" for name in (*RECIPE_HOOKS, *RECIPE_FLAGS)}


@dataclass(frozen=True)
class Task:
    """A network and its loss, as pure functions for one seed. The engine maps them over seeds.

    A subclass gives `geometry`, `network` and `terms`, and the other methods have defaults. A window of watts passes
    through them in this order:

        inputs -> network -> rescale -> terms (in training) or estimate (in prediction)

    A subclass's fields are settings that users can change. Those annotated `float` are traced in the compiled step, so
    they can be swept, and Python's `if` must not test them.
    """

    scaling: Scaling = Scaling()
    """The statistics of the training data."""
    recipe: Recipe = Recipe()
    """How the model is trained."""
    execution: Execution = Execution()
    """How the network is run on a device."""

    reconstructed: ClassVar[bool] = False
    """Whether the model's sizes are guesses, which every table then says."""
    region_names: ClassVar[tuple[str, ...]] = ("off", "on")
    """The groups of samples by which gradients are traced."""
    windows_per_chunk: ClassVar[int] = 1
    """How many neighbouring windows of a recording `predict` can take as one long chunk."""

    # The window.

    @property
    def geometry(self) -> Geometry:
        """The samples that one window predicts, and how many more it sees on either side."""
        raise NotImplementedError

    @property
    def training_geometry(self) -> Geometry:
        """The window in training and validation."""
        return self.geometry

    @property
    def delay(self) -> int:
        """How many later samples an estimate may have to wait for, when readings arrive live."""
        return self.geometry.span - 1 + self.geometry.after

    # From watts to watts.

    def inputs(self, window_w: Float[Array, "batch time"]) -> Float[Array, "batch time"]:
        """What the network is given: (x - mean) / deviation, by the training data's aggregate."""
        return self.standardise(window_w).astype(self.execution.dtype)

    def network(self) -> nn.Module:
        """A module that is called with `inputs` and `train`, and returns a dict of arrays [batch, span, ...]."""
        raise NotImplementedError

    def rescale(self, outputs: Outputs) -> Outputs:
        """The network's outputs in physical units. From here on, `appliances` [batch, span, appliances] is in watts."""
        return outputs

    def estimate(self, outputs: Outputs, window_w: Float[Array, "batch time"]) -> Outputs:
        """What users get: `appliances` in watts, and any of `residual` in watts and the probability `on`."""
        return {"appliances": outputs["appliances"]}

    # The loss.

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Float[Array, ""]]:
        """The weighted loss terms by name. The loss is their sum."""
        raise NotImplementedError

    def selection_score(self, outputs: Outputs, targets: Targets, loss: Float[Array, ""]) -> Float[Array, ""]:
        """The epoch with the highest score on the validation data is the one that is kept."""
        return -loss

    def region(self, outputs: Outputs, targets: Targets) -> Int[Array, "batch span"]:
        """Each sample's index in `region_names`."""
        return targets.on.any(axis=-1).astype(int)

    # Functions of the methods above, for the engine and for your own code.

    def init(self, key: PRNGKeyArray) -> Variables:
        """Newly initialised variables."""
        window = jnp.zeros((1, self.training_geometry.length))
        return dict(self.network().init(key, window, False))

    def variable_shapes(self) -> Variables:
        """The shapes and types of the variables, without computing any."""
        return jax.eval_shape(self.init, jax.random.key(0))

    def apply(
        self, variables: Variables, window_w: Float[Array, "batch time"], dropout_key: PRNGKeyArray | None = None
    ) -> tuple[Outputs, Variables]:
        """The rescaled outputs, and the variables with their running statistics updated. A key means training."""
        outputs, variables = self.execution.apply(self.network(), variables, self.inputs(window_w), dropout_key)
        return self.rescale(outputs), variables

    def predict(self, variables: Variables, chunk_w: Float[Array, "batch time"]) -> Outputs:
        """The estimates for chunks of a recording, of up to `windows_per_chunk` neighbouring windows each."""
        outputs, _ = self.apply(variables, chunk_w)
        return self.estimate(outputs, chunk_w)

    def standardise(self, window_w: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """(x - mean) / deviation, by the training data's aggregate."""
        return (window_w - self.scaling.aggregate_mean_w) / self.scaling.aggregate_std_w

    def per_appliance(self, statistic: str) -> Float[Array, "1 1 appliances"]:
        """A field of `scaling`, such as `std_w`, shaped to broadcast against [batch, span, appliances]."""
        return jnp.asarray(getattr(self.scaling, statistic), jnp.float32)[None, None]

    # The settings of the task, its recipe and its execution, as one flat list of names.

    def settings(self) -> dict[str, Any]:
        """The value of every setting."""
        return {name: getattr(holder, name) for name, holder in flat_settings.holders(self).items()}

    def setting_types(self) -> dict[str, Any]:
        """The annotated type of every setting."""
        return flat_settings.types(self)

    def hparams(self) -> dict[str, float]:
        """The settings that are annotated `float`, which are traced in the compiled step."""
        types = self.setting_types()
        return {name: value for name, value in self.settings().items() if types[name] is float}

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with these settings changed, wherever they lie. It also takes `scaling`, `recipe` and `execution`."""
        return flat_settings.changed(self, settings)

    def __post_init__(self) -> None:
        flat_settings.pass_down(self)

    def __init_subclass__(cls) -> None:
        for name, place in MISPLACED.items():
            is_setting = name in cls.__annotations__ and "ClassVar" not in str(cls.__annotations__[name])
            if name in vars(cls) and not is_setting:
                raise TypeError(f"{cls.__name__}.{name} would have no effect. Define {place} instead.")
