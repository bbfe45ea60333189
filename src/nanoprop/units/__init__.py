"""Write one unit as a Python class, and run layers of them at native speed."""

from nanoprop.units.errors import UnitError
from nanoprop.units.layer import Layer
from nanoprop.units.methods import Each, order
from nanoprop.units.programs import program
from nanoprop.units.relations import at_random, from_pairs, full, neighbours, one_to_one, others
from nanoprop.units.unit import Unit, sigmoid
from nanoprop.units.vectors import Channels, Inputs, Numbers, PerLink, Vector, dot

__all__ = [
    "Channels",
    "Each",
    "Inputs",
    "Layer",
    "Numbers",
    "PerLink",
    "Unit",
    "UnitError",
    "Vector",
    "at_random",
    "dot",
    "from_pairs",
    "full",
    "neighbours",
    "one_to_one",
    "order",
    "others",
    "program",
    "sigmoid",
]
