"""Building graphs, and what engines, sessions and trainers do with them."""

import copy
import logging
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from torch.nn import functional

import weft


def draw(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def layer(weight):
    graph = weft.Graph()
    graph.output("y", graph.input("x", ["batch", weight.shape[1]]).linear(graph.weight("w", weight)))
    return graph


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


W, K = draw(8, 8, seed=1), draw(3, 2, 3, 3, seed=2)
FORMULAS = [
    (lambda x: (2 - x) * 3 / (1 + x**2) + 1 / (abs(-x) + 2) - 0.5 * x, None),
    (lambda x: x.relu() + x.tanh() * x.sigmoid() + x.softmax(1), None),
    (lambda x: x.sum(1) + x.mean(1), None),
    (lambda x: x.reshape(-1, 8) <= 0, None),
    (lambda x: W @ x @ W, lambda x: torch.tensor(W) @ x @ torch.tensor(W)),
    (
        lambda x: x.linear(W, W[0]).gelu(),
        lambda x: functional.gelu(functional.linear(x, *map(torch.tensor, (W, W[0])))),
    ),
    (lambda x: x.layer_norm(), lambda x: functional.layer_norm(x, [8])),
    (
        lambda x: x.conv2d(K, padding=1).max_pool2d(2),
        lambda x: functional.max_pool2d(functional.conv2d(x, torch.tensor(K), padding=1), 2),
    ),
    (
        lambda x: x.transpose(3, 1, 2, 0).slice(0, 2).take([1, 0], 1),
        lambda x: x.permute(3, 1, 2, 0)[2:, [1, 0]],
    ),
    (
        lambda x: weft.concat([x, (x > 0).astype(np.float32)], -1),
        lambda x: torch.cat([x, (x > 0).float()], -1),
    ),
    (
        lambda x: (q := x.reshape(2, 8, 8)).attention(q, q, heads=1, causal=True),
        lambda x: functional.scaled_dot_product_attention(x[0], x[0], x[0], is_causal=True),
    ),
    (
        lambda x: x.graph.op("average_pool", x, kernel_shape=[2, 2], strides=(2, 2), auto_pad="VALID"),
        lambda x: functional.avg_pool2d(x, 2),
    ),
    (
        lambda x: x.graph.op("layer_norm", x, np.ones(8, "f4"), epsilon=0.25),
        lambda x: functional.layer_norm(x, [8], eps=0.25),
    ),
    (lambda x: x.graph.op("sort", x, axis=2, outputs=2)[1], lambda x: x.sort(2).indices),
]


@pytest.mark.parametrize(("formula", "in_torch"), FORMULAS)
def test_operators_and_methods_compute_what_pytorchs_do(formula, in_torch):
    graph, x = weft.Graph(), draw(1, 2, 8, 8)
    graph.output("y", formula(graph.input("x", x.shape)))
    close(weft.Engine(graph).session().run({"x": x})["y"], (in_torch or formula)(torch.tensor(x)).numpy())


def test_a_graph_describes_itself_and_survives_its_file(tmp_path):
    graph = layer(W)
    graph.set_metadata("author", "ü")
    graph.save(tmp_path / "m.weft")
    loaded = weft.load(tmp_path / "m.weft")
    assert loaded.inputs == [weft.Port("x", "float32", ("batch", 8))]
    assert loaded.outputs == [weft.Port("y", "float32", ("batch", 8))]
    assert loaded.metadata == {"author": "ü"}
    assert (loaded.weights()["w"] == W).all()
    with pytest.raises(TypeError, match="save it"):
        copy.copy(loaded)


def test_a_mistake_raises_where_it_is_made():
    graph = weft.Graph()
    x = graph.input("x", [2, "n"], "int32")
    assert (x.dtype, x.shape) == ("int32", (2, "n"))
    with pytest.raises(weft.ArgumentError, match="another graph"):
        x + weft.Graph().input("y", [1])
    with pytest.raises(weft.ArgumentError, match="takes no hint"):
        x.hint(stream=1)
    with pytest.raises(weft.GraphError, match="f64"):
        x * 0.5
    with pytest.raises(weft.GraphError, match=r"\[2,3\]"):
        weft.Graph().input("x", [2, 3]) @ draw(4, 4)


def test_bad_options_are_named():
    for options, words in [
        ({"device": "tpu"}, "device is 'tpu'"),
        ({"precision": "fp8"}, "precision is 'fp8'"),
        ({"lanes": -1}, "lanes is -1"),
        ({"lanes": 2**32 + 1}, "lanes is"),
        ({"threads": 999}, "999 threads"),
    ]:
        with pytest.raises(weft.ArgumentError, match=words):
            weft.Engine(layer(W), **options)
    with pytest.raises(TypeError, match="'lane' is no option"):
        weft.Engine(layer(W), lane=2)


def test_hints_reach_the_plan_which_a_notebook_draws():
    graph = weft.Graph()
    x = graph.input("x", [4, 8])
    left = (x @ W).hint(name="left", stream=0, cost=5000)
    right = x.tanh().hint("must_preserve", name="<right>", stream=1, precision="fp32")
    graph.output("y", left + right)
    session = weft.Engine(graph, device="reference").session()
    plan = session.plan({"x": draw(4, 8)})
    first, second = (next(step for step in plan.steps if name in step.label) for name in ("left", "<right>"))
    assert (plan.lanes, first.cost_ns) == (2, 5000)
    assert first.lane != second.lane
    assert "left" in str(plan)
    if not shutil.which("dot"):
        pytest.skip("no Graphviz")
    assert "&lt;right&gt;" in plan._repr_svg_()
    assert "&lt;right&gt;" in graph._repr_svg_()


def test_a_profile_times_each_step():
    profile = weft.Engine(layer(W)).session().profile({"x": draw(4, 8)}, iterations=3)
    assert sum(row.critical_share for row in profile.steps) == pytest.approx(1)
    assert profile.steps[0].time_ns > 0
    assert profile.steps[0].step.label in str(profile)


def counter():
    graph = weft.Graph()
    total = graph.state("total", np.zeros(2, np.float32))
    following = total + graph.input("x", [2])
    total.update(following)
    graph.output("y", following)
    return graph


def test_state_lasts_in_its_session_and_can_be_read_set_and_reset():
    engine = weft.Engine(counter())
    session, other = engine.session(), engine.session()
    del engine
    session.run({"x": [1, 2]})
    assert session.run({"x": [1, 2]})["y"].tolist() == [2, 4]
    assert {name: x.tolist() for name, x in other.state.items()} == {"total": [0, 0]}
    other.state["total"] = session.state["total"]
    session.state["total"] = [7, 7]
    assert (other.run({"x": [1, 1]})["y"].tolist(), session.run({"x": [1, 1]})["y"].tolist()) == (
        [3, 5],
        [8, 8],
    )
    session.state.reset()
    assert session.state["total"].tolist() == [0, 0]
    assert "count" not in session.state
    with pytest.raises(weft.ArgumentError, match='"total"'):
        session.state["total"] = np.zeros(3, np.float32)


def test_an_inference_session_has_one_state():
    session = weft.InferenceSession(counter())
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda _: session.run(None, {"x": [1, 1]})[0][0], range(200))
    assert sorted(totals) == list(range(1, 201))


def test_weights_are_replaced_from_arrays_and_files_and_saved(tmp_path):
    engine, x = weft.Engine(layer(W)), draw(2, 8)
    session = engine.session()
    close(session.run({"x": x})["y"], x @ W.T)
    engine.replace_weights({"w": W.T})
    close(session.run({"x": x})["y"], x @ W)
    with pytest.raises(weft.ArgumentError, match='"w"'):
        engine.replace_weights({"w": W[:3]})
    save_file({"w": 2 * W}, tmp_path / "w.safetensors")
    engine.replace_weights(tmp_path / "w.safetensors")
    engine.save(tmp_path / "m.weft")
    graph = weft.load(tmp_path / "m.weft")
    assert (graph.weights()["w"] == 2 * W).all()
    graph.replace_weights({"w": torch.tensor(W)})
    assert (graph.weights()["w"] == W).all()


def test_a_quantised_copy_is_close():
    weight, x = draw(128, 256), draw(2, 256, seed=3)
    graph = layer(weight).quantize(8)
    assert "w.codes" in graph.weights()
    error = weft.Engine(graph).session().run({"x": x})["y"] - x @ weight.T
    assert 0 < np.linalg.norm(error) < 1e-2 * np.linalg.norm(x @ weight.T)


def test_only_buckets_run_when_asked():
    session = weft.Engine(layer(W), buckets_only=True).session()
    session.add_bucket({"x": draw(4, 8)})
    close(session.run({"x": draw(4, 8)})["y"], draw(4, 8) @ W.T)
    with pytest.raises(weft.NoBucketError):
        session.run({"x": draw(3, 8)})


def test_a_fault_raises_and_sizes_may_depend_on_data():
    graph = weft.Graph()
    picked = graph.weight("table", np.float32([0, 5, 0, 7])).take(graph.input("ids", ["n"], "int64"))
    positions, count = graph.op("true_positions", picked > 0, outputs=2)
    graph.output("y", picked.take(graph.op("slice", positions, [0], count)))
    session = weft.Engine(graph).session()
    assert session.run({"ids": [0, 1, 3]})["y"].tolist() == [5, 7]
    with pytest.raises(weft.FaultError, match="out of range"):
        session.run({"ids": [0, 1, 9]})
    assert session.run({"ids": [0, 2, 1]})["y"].tolist() == [5]


def test_training_follows_pytorchs_and_resumes(tmp_path):
    x, target = draw(16, 8), np.arange(16) % 8
    trainer = weft.Trainer(layer(W), optimizer="adamw", learning_rate=0.01)
    weight = torch.tensor(W, requires_grad=True)
    optimizer = torch.optim.AdamW([weight], lr=0.01)
    for step in range(6):
        if step == 3:
            trainer.checkpoint().save(tmp_path / "m.weft")
            trainer = weft.Trainer.resume(tmp_path / "m.weft")
        optimizer.zero_grad()
        loss = functional.cross_entropy(torch.tensor(x) @ weight.T, torch.tensor(target))
        loss.backward()
        optimizer.step()
        assert trainer.step({"x": x}, target) == pytest.approx(loss.item(), rel=1e-5)
    assert trainer.steps == 6
    close(trainer.checkpoint().weights()["w"], weight.detach().numpy())
    with pytest.raises(TypeError, match="'lr' is no option"):
        weft.Trainer(layer(W), lr=1)


def test_a_parameter_is_drawn_from_its_seed():
    def drawn(seed):
        graph = weft.Graph()
        graph.parameter("p", [64, 64], "normal", arguments=(3, 0.5), seed=seed)
        return graph.weights()["p"]

    assert (drawn(1) == drawn(1)).all()
    assert (drawn(1) != drawn(2)).any()
    assert (drawn(1).mean(), drawn(1).std()) == pytest.approx((3, 0.5), abs=0.03)


def test_a_record_verifies_unless_it_is_changed(tmp_path):
    path = tmp_path / "run.car"
    root = weft.Engine(layer(W)).session().record({"x": draw(2, 8)}, path)
    assert weft.verify(path) == root
    path.write_bytes(path.read_bytes().replace(draw(2, 8).tobytes(), draw(2, 8, seed=1).tobytes()))
    with pytest.raises(weft.FormatError):
        weft.verify(path)


def test_a_notice_goes_to_the_logger(caplog):
    with caplog.at_level(logging.WARNING, "weft"):
        engine = weft.Engine(layer(W))
    assert (engine.device == "cpu") == ("CPU" in caplog.text)


def test_the_package_carries_the_command():
    assert (
        subprocess.check_output([sys.executable, "-m", "weft", "--version"], text=True)
        == f"weft {weft.__version__}\n"
    )
