"""A runtime that knows nothing of qipf. It gives its logits, and other outputs only if asked."""

import numpy as np
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.errors import InferenceError
from mlserver.types import InferenceResponse

MEANS = np.random.default_rng(0).normal(size=(4, 16)).astype(np.float32)


class Network(MLModel):
    async def predict(self, payload):
        embedding = NumpyCodec.decode_input(payload.inputs[0])
        logits = (embedding @ MEANS.T - (MEANS**2).sum(1) / 2) / 1.6**2
        tensors = {"logits": logits, "embedding": embedding, "label": logits.argmax(1)}
        names = [output.name for output in payload.outputs or []] or ["logits"]
        if unknown := set(names) - set(tensors):
            raise InferenceError(f"there is no output {min(unknown)}")
        outputs = [NumpyCodec.encode_output(name, tensors[name]) for name in names]
        return InferenceResponse(model_name=self.name, outputs=outputs)
