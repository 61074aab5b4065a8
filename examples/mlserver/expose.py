"""Makes the input of an ONNX model's last linear layer an output too, named `embedding`.

python expose.py model.onnx exposed.onnx
"""

import argparse

import onnx


def expose_penultimate(model: onnx.ModelProto) -> None:
    linear = [node for node in model.graph.node if node.op_type in ("Gemm", "MatMul")]
    if not linear:
        raise ValueError("the graph has no Gemm or MatMul node to take as its last layer")
    source = linear[-1].input[0]
    model.graph.node.append(
        onnx.helper.make_node("Cast", [source], ["embedding"], to=onnx.TensorProto.FLOAT)
    )
    model.graph.output.append(
        onnx.helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [None, None])
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source")
    parser.add_argument("target")
    options = parser.parse_args()
    network = onnx.load(options.source)
    expose_penultimate(network)
    onnx.save(network, options.target)
