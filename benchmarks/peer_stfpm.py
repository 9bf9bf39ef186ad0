"""anomalib's STFPM ResNet-18 in OpenVINO int8. `versus_anomalib.py` runs this in the peer's environment.

python peer_stfpm.py export TILES.npy MODEL.xml
python peer_stfpm.py serve TILES.npy MODEL.xml THREADS    # times a frame for each line of input
"""

import itertools
import json
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import openvino as ov
from openvino.preprocess import PrePostProcessor


def export(tiles, target):
    import nncf
    import torch
    from anomalib.models import Stfpm

    torch.manual_seed(0)
    side = tiles.shape[1]
    pre_processor = Stfpm.configure_pre_processor(image_size=(side, side))
    # Without its post-processor the peer has less to do than on a line.
    module = Stfpm("resnet18", pre_processor=pre_processor, post_processor=False)
    images = torch.from_numpy(tiles).permute(0, 3, 1, 2) / 255
    # Weights do not change the time, but an untrained student's are partly zero, which is no fair input
    # to the quantiser. A short training mends that.
    optimiser = module.configure_optimizers()
    module.model.train()
    for batch in images.split(2):
        optimiser.zero_grad()
        module.loss(*module.model(pre_processor(batch)[..., :256, :256])).backward()
        optimiser.step()
    with tempfile.TemporaryDirectory() as scratch:
        exported = ov.Core().read_model(
            module.eval().to_openvino(scratch, input_size=(side, side), onnx_kwargs={"opset_version": 18})
        )
        # This is the call behind anomalib's INT8_PTQ, with the tiles in place of a data module.
        quantised = nncf.quantize(exported, nncf.Dataset([image.numpy() for image in images.split(1)]))
        draft = Path(scratch, target.name)
        ov.save_model(quantised, draft, compress_to_fp16=False)
        # The XML file comes last: its presence says that the export is whole.
        for suffix in (".bin", ".xml"):
            target.with_suffix(suffix).write_bytes(draft.with_suffix(suffix).read_bytes())


class Runner:
    """The model compiled with one choice of settings. It takes the camera's bytes, as tilewatch does."""

    def __init__(self, path, tiles, threads, hint, precision, batch):
        self.settings = f"{hint.lower()} hint, batch {batch}, {precision} between the int8 layers"
        self.batches = np.split(tiles, len(tiles) // batch)
        model = ov.Core().read_model(path)
        model.reshape([batch, 3, *tiles.shape[1:3]])
        steps = PrePostProcessor(model)
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().model().set_layout(ov.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
        config = {"PERFORMANCE_HINT": hint, "INFERENCE_PRECISION_HINT": precision}
        config |= {"INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
        if hint == "THROUGHPUT":
            config["NUM_STREAMS"] = threads
        self.compiled = ov.Core().compile_model(steps.build(), "CPU", config)
        self.scores = []
        self.queue = ov.AsyncInferQueue(self.compiled)
        self.queue.set_callback(
            lambda request, _: self.scores.extend(request.get_tensor("pred_score").data.flat)
        )

    def frame_ms(self):
        self.scores.clear()
        start = time.perf_counter()
        for batch in self.batches:
            self.queue.start_async(batch, share_inputs=True)
        self.queue.wait_all()
        elapsed = time.perf_counter() - start
        if np.isfinite(self.scores).sum() != sum(map(len, self.batches)):
            raise RuntimeError(f"The peer did not score every tile with {self.settings}.")
        return elapsed * 1000

    def convolutions(self):
        """How many convolutions run in int8, and how many there are."""
        layers = [op.get_rt_info() for op in self.compiled.get_runtime_model().get_ordered_ops()]
        types = [
            info["runtimePrecision"].astype(str)
            for info in layers
            if info["layerType"].astype(str) == "Convolution"
        ]
        return sum(kind in ("u8", "i8") for kind in types), len(types)


def serve(tiles, path, threads):
    has_bf16 = "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    tried, best = {}, None
    for choice in itertools.product(("LATENCY", "THROUGHPUT"), ("f32", "bf16")[: 1 + has_bf16], (1, 4)):
        runner = Runner(path, tiles, threads, *choice)
        tried[runner.settings] = min(runner.frame_ms() for _ in range(3))
        if tried[runner.settings] == min(tried.values()):
            best = runner
    versions = {name: version(name) for name in ("anomalib", "openvino", "nncf")}
    about = {"tried": tried, "best": best.settings, "versions": versions, "int8": best.convolutions()}
    print(json.dumps(about), flush=True)
    for _ in sys.stdin:
        print(best.frame_ms(), flush=True)


if __name__ == "__main__":
    job, tiles_file, model_file, *rest = sys.argv[1:]
    {"export": export, "serve": serve}[job](np.load(tiles_file), Path(model_file), *map(int, rest))
