"""Screening members, combining them and measuring their disagreement, on arrays.

Callers hold forecasts as ``(forecast, member, level)``. The engine cuts them into blocks that fit
the processor's cache and turns each to ``(member, level, lane)``, one forecast to a lane, so that
every inner loop runs across forecasts and compiles to vector instructions.
"""
