"""An MLServer runtime that serves an ONNX classifier and adds qipfd's verdict to each reply."""

import os

import onnxruntime
import qipf
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse


class ScoredModel(MLModel):
    async def load(self) -> bool:
        self._session = onnxruntime.InferenceSession(os.environ["ONNX_FILE"])
        self._sidecar = qipf.AsyncClient(os.environ["QIPF_URL"], deadline=1)
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        images = NumpyCodec.decode_input(payload.inputs[0])
        logits, embedding = self._session.run(["logits", "embedding"], {"images": images})
        tensors = {"logits": logits, "embedding": embedding}

        scores = await self._sidecar.try_score(self.name, logits, embedding, request_id=payload.id)
        if scores is not None:
            tensors |= {"uncertainty": scores.uncertainty, "flagged": scores.flagged}

        outputs = [NumpyCodec.encode_output(name, tensor) for name, tensor in tensors.items()]
        return InferenceResponse(model_name=self.name, outputs=outputs)
