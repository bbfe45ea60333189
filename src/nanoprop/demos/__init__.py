"""The classic programs behind `nanoprop demo`."""
