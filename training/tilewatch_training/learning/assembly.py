"""Puts the pieces that training makes into a model."""

from collections.abc import Mapping
from dataclasses import replace

from tilewatch.records import Array
from tilewatch.vision.model_file import Model
from tilewatch.vision.spec import ModelSpec, TrainingRecord, View
from tilewatch_training.learning.preparation import Prepared
from tilewatch_training.learning.quantise import Exported


def bare_model(prepared: Prepared, view: View, name: str) -> Model:
    """A model with everything that preparation settled, and no graphs yet."""
    found, outline = prepared.settled, prepared.outline
    spec = ModelSpec(
        name=name, preprocessing=found.preprocessing, backdrop=found.backdrop, view=view, lights=found.lights
    )
    return Model(spec, {}, {f"outline/{k}": v for k, v in outline._asdict().items()} if outline else {})


def with_record(model: Model, **changes: object) -> Model:
    return model.with_spec(training=TrainingRecord.model_validate(dict(model.spec.training) | changes))


def with_members(model: Model, exported: Mapping[str, Exported], arrays: Mapping[str, Array]) -> Model:
    graphs = model.graphs | {name: e.graph for name, e in exported.items()}
    agreement = model.spec.training.int8_agreement | {name: e.agreement for name, e in exported.items()}
    return with_record(
        replace(model, graphs=graphs, arrays={**model.arrays, **arrays}), int8_agreement=agreement
    )
