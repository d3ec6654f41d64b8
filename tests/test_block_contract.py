"""What every block promises."""

import copy
import pickle

import numpy as np
import pytest
from block_examples import BLOCKS, DT, FUNCTIONS, alone, excitation, on_floats

import blockid as bi
from blockid.graph.compiler import Program, compile_program, symbols

INPUTS = excitation()
SAMPLES = len(INPUTS["u0"])
every_block = pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)


def compiled(graph, values):
    """The outputs of "y", and their derivatives for every unknown, from the compiler."""
    equations = graph.equations()
    sources = dict(zip(graph.inputs or ["y"], symbols("input", 3), strict=False))
    signals, updates = equations.step(equations.states, sources)
    outputs = [signals[name] for name in graph.signals if name.startswith("y")]
    lanes = [[equations.parameters[slot]] for slot in np.flatnonzero(graph.layout.free)]
    program = Program(len(values), equations.states, updates, outputs, lanes=lanes, jacobians=outputs if lanes else ())
    kernel = compile_program(program)
    states = kernel.initial_states(np.zeros((1, len(updates))))
    frame = kernel.run(np.array([values], dtype=float), states, list(INPUTS.values()), SAMPLES)
    return frame.outputs[:, 0], frame.jacobians[:, 0]


def test_every_block_has_an_example():
    kinds = {kind for kind in vars(bi).values() if isinstance(kind, type) and issubclass(kind, bi.Block)}
    assert kinds - {type(block) for block in BLOCKS.values()} == {bi.Block, bi.Input, bi.Subsystem}


@every_block
def test_compiled_equals_plain_floats(block):
    graph = alone(block)
    outputs, _ = compiled(graph, graph.layout.values)
    np.testing.assert_allclose(outputs, on_floats(block, INPUTS)[0], rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("name", [name for name, block in BLOCKS.items() if any(block.parameters().values())])
def test_derivatives_equal_finite_differences(name):
    block = BLOCKS[name]
    values = {entry: value for entry, value in block.parameters().items() if value}
    graph = alone(block).free(*(f"y.{entry}" for entry in values), keep=True)
    outputs, jacobians = compiled(graph, graph.layout.values)
    np.testing.assert_allclose(outputs, on_floats(block, INPUTS)[0], rtol=1e-12, atol=1e-13)
    for lane, (entry, value) in enumerate(values.items()):
        above, below = (on_floats(block.with_params({entry: value + step}), INPUTS)[0] for step in (1e-6, -1e-6))
        np.testing.assert_allclose(jacobians[:, lane], (above - below) / 2e-6, rtol=1e-6, atol=1e-7, err_msg=entry)


@every_block
def test_serialisation_round_trips(block, tmp_path):
    known = alone(block)
    for graph in (known, known.with_params(dict.fromkeys(known.params, bi.Free(max=9)))):
        graph.save(tmp_path / "graph.json")
        assert bi.load(tmp_path / "graph.json", FUNCTIONS) == graph
        assert pickle.loads(pickle.dumps(graph)) == graph == copy.deepcopy(graph)


@pytest.mark.parametrize(
    "name", [name for name, block in BLOCKS.items() if type(block).rescaled is not bi.Block.rescaled]
)
def test_rescaled_keeps_the_equations_true(name):
    block, accepted = BLOCKS[name], 0
    start = np.linspace(0.1, 0.3, block.state_size(DT))
    outputs, end = on_floats(block, INPUTS, start)
    for before, after in [
        (2.0, 3.0),
        (2.0, 2.0),
        (2.0, 1.0),
        (1.0, 3.0),
        (-2.0, 2.0),
        (-2.0, -2.0),
        (2.0, -3.0),
    ]:
        changes = block.rescaled(before, after)
        if changes is None:
            continue
        # Noise has no input to scale, and keeps its distribution under a change of sign.
        gain = np.sign(after) if block.source else before
        other = type(block)(**dict(block) | changes)
        inputs = {key: gain * signal for key, signal in INPUTS.items()}
        scaled, scaled_end = on_floats(other, inputs, block.rescaled_state(start, before, after))
        np.testing.assert_allclose(scaled, after * outputs, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(scaled_end, block.rescaled_state(end, before, after), rtol=1e-9, atol=1e-12)
        accepted += 1
    assert accepted


@every_block
def test_initial_unknowns_are_distinct_entries_of_the_state(block):
    entries = [index for group in block.initial_unknowns(DT) for index in group]
    assert len(set(entries)) == len(entries)
    assert set(entries) <= set(range(block.state_size(DT)))


@every_block
def test_a_block_is_immutable_and_refuses_a_mistyped_setting(block):
    with pytest.raises(bi.BlockidError, match="immutable"):
        block.inputs = ("u",)
    with pytest.raises(bi.BlockidError, match=f"{type(block).__name__}: there is no setting 'colour'"):
        type(block)(**dict(block), colour=1)
