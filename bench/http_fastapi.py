"""http_fastapi.py MODEL: qipfd's score route in FastAPI and NumPy.

It is as quick as that stack gets: uvloop, httptools, no validation, no thread pool, no access log.
"""

import sys
from pathlib import Path

import numpy as np
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from numpy_model import NumpyModel

app = FastAPI()
model = NumpyModel(Path(sys.argv[1]))


@app.post("/v1/models/{name}/score")
async def score(name: str, request: Request) -> JSONResponse:
    body = await request.json()
    fields = model.score(body["outputs"], body["activations"])
    sets = [np.flatnonzero(row).tolist() for row in fields.pop("prediction_set")]
    columns = {field: values.tolist() for field, values in fields.items()}
    columns["prediction_set"] = sets
    results = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return JSONResponse({"model": name, "results": results})


uvicorn.run(app, host="127.0.0.1", port=0, loop="uvloop", http="httptools", access_log=False)
