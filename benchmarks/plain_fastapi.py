"""The service that one would write in an afternoon: pydantic, a check, numpy.quantile."""

import numpy as np
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

LEVELS = np.arange(1, 10) / 10
LABELS = [f"p{percent}" for percent in range(10, 100, 10)]

app = FastAPI()


class Member(BaseModel):
    name: str
    quantiles: list[float]


class Forecast(BaseModel):
    id: str | None = None
    members: list[Member]


class Batch(BaseModel):
    forecasts: list[Forecast]


class Answer(BaseModel):
    id: str | None
    quantiles: dict[str, float]


def check(values):
    sound = values.shape[-1] == 9 and values.shape[-2] > 1 and np.isfinite(values).all()
    if not sound or (np.diff(values) < 0).any():
        raise HTTPException(422, "invalid members")
    return values


@app.get("/ready")
async def ready():
    return {}


@app.post("/v1/combine")
async def combine(forecast: Forecast) -> Answer:
    pooled = np.quantile(check(np.array([m.quantiles for m in forecast.members])), LEVELS)
    return Answer(id=forecast.id, quantiles=dict(zip(LABELS, pooled.tolist(), strict=True)))


@app.post("/v1/combine/batch")
async def combine_batch(batch: Batch) -> list[Answer]:
    values = check(np.array([[m.quantiles for m in each.members] for each in batch.forecasts]))
    pooled = np.quantile(values.reshape(len(values), -1), LEVELS, axis=1).T.tolist()
    return [
        Answer(id=each.id, quantiles=dict(zip(LABELS, row, strict=True)))
        for each, row in zip(batch.forecasts, pooled, strict=True)
    ]
