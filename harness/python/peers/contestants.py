"""Each peer, set up at its best for a case.

A peer may fold and pack weights beforehand. Its call starts from the case's inputs, in the caller's
layout, and keeps nothing from an earlier call.
"""

import copy
import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor, nn

from peers.race import UnavailableError
from peers.workloads import Case

Call = Callable[[], object]


def require(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as cause:
        raise UnavailableError(f"{name} is not installed") from cause


def torch_call(case: Case, module: nn.Module, run: Callable[..., object]) -> Call:
    """`run` stands for `module`. In training the call also returns the gradients."""
    if not case.train:
        return lambda: run(*case.inputs)
    leaves = [tensor for tensor in (*case.inputs, *module.parameters()) if tensor.requires_grad]
    like = module(*case.inputs).detach()
    seed = torch.randn(like.shape, generator=torch.Generator().manual_seed(1)).to(like)

    def step() -> object:
        output = run(*case.inputs)
        return output, torch.autograd.grad(output, leaves, seed)

    return step


def exact(case: Case) -> Call:
    module = copy.deepcopy(case.module).double()
    inputs = tuple(x.double() if x.is_floating_point() else x for x in case.inputs)
    return torch_call(Case(module, inputs, case.train), module, module)


def channels_last(case: Case) -> nn.Module:
    return copy.deepcopy(case.module).to(memory_format=torch.channels_last)


def eager(case: Case, _folder: Path) -> Call:
    module = channels_last(case)
    return torch_call(case, module, module)


def inductor(options: dict[str, bool], case: Case, _folder: Path) -> Call:
    if not case.inputs[0].is_cuda and not require("torch._inductor.cpu_vec_isa").pick_vec_isa():
        raise UnavailableError("Inductor's vector probe fails, so it would emit scalar code")
    module = channels_last(case)
    call = torch_call(case, module, torch.compile(module, fullgraph=True, dynamic=False, options=options))
    with require("torch._inductor.config").patch(options):  # freezing is also read while tracing
        call()
    return call


def cudnn_fused(case: Case, _folder: Path) -> Call:
    """A basic-block ResNet as cuDNN's fused convolution, bias, add and ReLU calls."""
    net, image = case.module, case.inputs[0]
    blocks = [module for module in net.modules() if type(module).__name__ == "BasicBlock"]
    if not image.is_cuda or case.train or not blocks:
        raise UnavailableError("only for inference with a basic-block ResNet on CUDA")

    def fold(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Conv2d:
        return nn.utils.fuse_conv_bn_eval(conv, norm).to(memory_format=torch.channels_last)

    def conv_relu(c: nn.Conv2d, x: Tensor) -> Tensor:
        return torch.cudnn_convolution_relu(x, c.weight, c.bias, c.stride, c.padding, c.dilation, 1)

    def conv_add_relu(c: nn.Conv2d, x: Tensor, skip: Tensor) -> Tensor:
        return torch.cudnn_convolution_add_relu(
            x, c.weight, skip, 1, c.bias, c.stride, c.padding, c.dilation, 1
        )

    stem, folded = fold(net.conv1, net.bn1), []
    for block in blocks:
        second, shortcut = fold(block.conv2, block.bn2), nn.Identity()
        if block.downsample:  # one bias serves both branches
            shortcut = fold(*block.downsample)
            second.bias.data += shortcut.bias
            shortcut.bias = None
        folded.append((fold(block.conv1, block.bn1), second, shortcut))

    def run() -> Tensor:
        x = net.maxpool(conv_relu(stem, image.contiguous(memory_format=torch.channels_last)))
        for first, second, shortcut in folded:
            x = conv_add_relu(second, conv_relu(first, x), shortcut(x))
        return net.fc(x.mean((2, 3)))

    return run


def export_onnx(case: Case, folder: Path) -> str:
    """The case in float32, exported once."""
    if case.inputs[0].is_cuda or case.train:
        raise UnavailableError("only for inference on the CPU")
    require("onnx")
    path = folder / "model.onnx"
    if not path.exists():
        # The older exporter needs no onnxscript, some versions of which fold batch norms wrongly.
        module, inputs = copy.deepcopy(case.module).float().eval(), tuple(x.float() for x in case.inputs)
        torch.onnx.export(module, inputs, str(path), dynamo=False, opset_version=20)
    return str(path)


def onnxruntime(case: Case, folder: Path) -> Call:
    runtime = require("onnxruntime")
    if case.inputs[0].dtype != torch.float32:
        raise UnavailableError("only for float32")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = runtime.InferenceSession(export_onnx(case, folder), options, providers=["CPUExecutionProvider"])
    feed = {port.name: x.numpy() for port, x in zip(session.get_inputs(), case.inputs, strict=True)}
    return lambda: session.run(None, feed)


def openvino(case: Case, folder: Path) -> Call:
    core = require("openvino").Core()
    # Left to itself, OpenVINO computes float32 models in bf16 where the processor can.
    precision = {torch.float32: "f32", torch.bfloat16: "bf16", torch.float16: "f16"}[case.inputs[0].dtype]
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
    }
    request = core.compile_model(export_onnx(case, folder), "CPU", settings).create_infer_request()
    feed = [x.float().numpy() for x in case.inputs]
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True).to_tuple()


MAX_AUTOTUNE = {"freezing": True, "max_autotune": True, "coordinate_descent_tuning": True}
PEERS: dict[str, Callable[[Case, Path], Call]] = {
    "eager": eager,
    "inductor": functools.partial(inductor, {}),
    "inductor-frozen": functools.partial(inductor, {"freezing": True}),
    "inductor-max": functools.partial(inductor, MAX_AUTOTUNE),
    "cudnn-fused": cudnn_fused,
    "onnxruntime": onnxruntime,
    "openvino": openvino,
}
