import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import matfill
from matfill import Euclidean, InputError, MatfillWarning
from matfill.geometry.adjustment import Layout
from matfill.geometry.network import Network
from matfill.geometry.starts import aligned

pytestmark = pytest.mark.filterwarnings("ignore:the distances do not pin down")


def scattered(n, dimension=2, seed=0):
    return np.random.default_rng(seed).random((n, dimension))


def measured(points, radius, noise=0.0):
    """The upper triangle's distances under `radius`, with relative noise."""
    distances = cdist(points, points)
    noisy = distances * (1 + noise * np.random.default_rng(1).normal(size=distances.shape))
    return np.where(np.triu(distances < radius, 1), noisy, np.nan)


def located(known, **settings):
    return matfill.complete(known, structure=Euclidean(**settings))


def error(model, points):
    found = model.coordinates.to_numpy()
    return np.sqrt(np.mean(np.sum((aligned(found, found, points) - points) ** 2, axis=1)))


POINTS = scattered(100)
NOISY = measured(POINTS, 0.3, 0.05)


@pytest.fixture(scope="module")
def model():
    return located(NOISY)


@pytest.mark.parametrize("seed", range(10))
def test_exact_distances_give_exact_positions(seed):
    points = scattered(200, seed=seed)
    found = located(measured(points, 0.25))
    assert error(found, points) < 1e-8 and found.info.converged and not len(found.unpinned)


@pytest.mark.parametrize(("dimension", "radius"), [(1, 0.15), (2, 0.3), (3, 0.5), (5, 0.9)])
def test_the_dimension_is_learned(dimension, radius):
    points = scattered(150, dimension)
    found = located(measured(points, radius, 0.02))
    assert found.rank == dimension and error(found, points) < 0.02


def test_the_slow_parts_of_a_large_exact_map_do_not_pass_for_errors():
    points = scattered(8000, seed=1)
    i, j = KDTree(points).query_pairs(0.029, output_type="ndarray").T
    found = located(matfill.Observations(i, j, np.linalg.norm(points[i] - points[j], axis=1)))
    assert error(found, points) < 1e-8 and not len(found.suspects) and found.info.iterations < 80


def test_a_triangle_needs_a_plane():
    assert located([[0, 3, 4], [3, 0, 5], [4, 5, 0]]).to_dense()[1, 2] == pytest.approx(5)


@pytest.mark.parametrize("dimension", [None, 2])
def test_random_pairs_do_as_well_as_near_ones(dimension):
    points = scattered(200)
    known = np.where(np.random.default_rng(2).random((200, 200)) < 0.08, measured(points, 2, 0.02), np.nan)
    assert error(located(known, dimension=dimension), points) < 0.01


def test_a_c_shape_does_not_mislead():
    points = scattered(900)
    points = points[(points[:, 0] < 0.25) | (np.abs(points[:, 1] - 0.5) > 0.25)]
    assert error(located(measured(points, 0.11, 0.03)), points) < 0.006


def test_gross_errors_and_false_links_do_not_fold_the_map():
    points, rng = scattered(300), np.random.default_rng(3)
    known = measured(points, 0.17, 0.03)
    wrong = np.isfinite(known) & (rng.random(known.shape) < 0.02)
    known[wrong] *= rng.choice([0.2, 5], wrong.sum())
    far = np.argwhere(np.triu(cdist(points, points) > 0.9))[::100]
    known[*far.T], wrong[*far.T] = 0.1, True
    found = located(known)
    named = np.zeros_like(wrong)
    named[found.suspects.row, found.suspects.col] = True
    assert error(found, points) < 0.003 and (named & wrong).sum() > 0.95 * max(wrong.sum(), named.sum())


@pytest.mark.parametrize(("n", "radius"), [(100, 0.3), (600, 0.12)])
def test_intervals_and_draws_hold_new_measurements(n, radius):
    points, rng = scattered(n), np.random.default_rng(4)
    found, (i, j) = located(measured(points, radius, 0.05)), rng.integers(n, size=(2, 3000))
    true = cdist(points, points)[i, j]
    new, (low, high) = true * (1 + 0.05 * rng.normal(size=len(i))), found.interval(i, j)
    assert np.mean((low <= new) & (new <= high)) == pytest.approx(0.9, abs=0.03)
    low, high = np.quantile(found.sample(i, j, 200, noise=False), [0.05, 0.95], axis=0)
    assert np.mean((low <= true) & (true <= high)) == pytest.approx(0.9, abs=0.08)
    assert "the noise grows with the distance" in found.info.notes


def test_the_check_agrees_with_an_evaluation(model):
    result = matfill.evaluate(NOISY, structure=Euclidean())
    assert result.split == "entry" and model.info.check.error == pytest.approx(result.rmse, rel=0.15)
    assert 0.85 < result.coverage < 0.95


def test_loose_points_and_hinged_groups_are_named_and_get_wide_intervals():
    points = scattered(84)
    points[40:80] += 1.0
    true, known = cdist(points, points), np.full((84, 84), np.nan)
    known[:44, :44], known[42:80, 42:80] = true[:44, :44], true[42:80, 42:80]  # a hinge of two points
    known[80, :2], known[81, :1], known[82, :3] = true[80, :2], true[81, :1], true[82, :3]
    with pytest.warns(MatfillWarning, match="no distance between them"), pytest.warns(match="pin down 39 points"):
        found = located(known)
    assert found.unpinned.tolist() == [*range(44, 82), 83]
    rows, cols = np.array([[5, 5, 5, 50, 80, 5], [60, 80, 81, 60, 0, 82]])
    low, high = found.interval(rows, cols)
    assert np.all((low <= true[rows, cols]) & (true[rows, cols] <= high))
    assert (high - low > 0.1).tolist() == [True, True, True, False, False, False]
    assert found.interval(5, 83) == (0, np.inf)
    assert [each.check for each in matfill.diagnose(known, found).findings if each.problem] == ["rigidity", "blocks"]


def test_a_point_in_line_with_its_neighbours_is_ambiguous():
    points = np.vstack([POINTS, [[0.3, -0.1], [0.5, -0.1], [0.7, -0.1], [0.5, -0.25]]])
    known = measured(points, 0.4, 0.01)
    known[:100, 103] = np.nan
    assert located(known).unpinned.tolist() == [103]


@pytest.mark.parametrize("form", ["dict", "frame", "array"])
def test_anchors_fix_the_frame(form):
    points = 1e6 + 500 * POINTS
    anchors = {
        "dict": {i: points[i] for i in range(4)},
        "frame": pd.DataFrame(points[:4], columns=["east", "north"]),
        "array": np.where(np.arange(100)[:, None] < 4, points, np.nan),
    }[form]
    found = located(measured(points, 150), anchors=anchors).coordinates
    assert np.abs(found.to_numpy() - points).max() < 1e-6
    assert found.columns[0] == ("east" if form == "frame" else "x")


def test_anchors_alone_have_the_intervals_of_the_noise():
    low, high = located(NOISY, anchors=POINTS).interval(0, 1)
    assert (high - low)[0] / np.linalg.norm(POINTS[0] - POINTS[1]) == pytest.approx(2 * 1.645 * 0.05, rel=0.15)


def test_tags_are_placed_from_beacons_alone():
    beacons = pd.DataFrame([[0, 0], [1, 0], [0, 1], [1, 1]], list("ABCD"))
    ranges = pd.DataFrame(cdist(POINTS, beacons), [f"tag {i}" for i in range(100)], beacons.index)
    assert np.allclose(located(ranges, anchors=beacons).coordinates.loc[ranges.index], POINTS)


def test_anchors_that_leave_the_frame_open_are_reported():
    with pytest.warns(MatfillWarning, match="do not fix the frame"), pytest.warns(match="the anchors 500"):
        located(NOISY, anchors={0: POINTS[0], 1: POINTS[1], 500: [0, 0]})


def test_neither_the_triangle_nor_the_unit_nor_the_threads_matter(model):
    whole = np.fmax(NOISY, NOISY.T)
    np.fill_diagonal(whole, 0)
    for known, unit in (NOISY.T, 1), (whole, 1), (NOISY, 1e-9):
        other = matfill.complete(known * unit, structure=Euclidean(), threads=1)
        assert np.allclose(other.to_dense() / unit, model.to_dense(), atol=1e-7)


def test_fills_and_draws_are_symmetric_and_keep_the_entries(model):
    known = NOISY
    for filled in model.fill(known), *model.fill_many(known, 2):
        assert np.array_equal(filled, filled.T) and not np.diag(filled).any()
        assert np.array_equal(filled[known > 0], known[known > 0])
    assert np.allclose(model.factors[0] @ model.factors[1].T, model.to_dense() ** 2)


def test_the_nearest_unmeasured_points_are_recommended(model):
    best, unseen = model.recommend([0], 3, lowest=True), np.flatnonzero(np.isnan(NOISY[0]))[1:]
    assert np.allclose(best.prediction, np.sort(model.predict(0, unseen))[:3])


def test_a_saved_map_answers_the_same(model, tmp_path):
    model.save(tmp_path / "map.matfill")
    opened = matfill.load(tmp_path / "map.matfill")
    assert opened.coordinates.equals(model.coordinates) and opened.info == model.info
    assert np.array_equal(opened.interval(0, range(100)), model.interval(0, range(100)))


def test_the_iterative_solve_agrees_with_a_dense_one():
    points = scattered(400)
    first, second = KDTree(points).query_pairs(0.12, output_type="ndarray").astype(np.int32).T
    network = Network(400, first, second, cdist(points, points)[first, second], np.ones(len(first)))
    stiffness, load = Layout.at(network, points).stiffness(), np.random.default_rng(0).normal(size=len(first))
    jacobian = stiffness.jacobian.toarray()
    assert np.allclose(jacobian @ stiffness.solve(load, 1e-9), jacobian @ np.linalg.lstsq(jacobian, load)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: located(np.nan_to_num(NOISY, nan=-1)), "not negative"),
        (lambda: located(np.nan_to_num(NOISY)), "most of the distances are zero"),
        (lambda: located(np.ones((3, 3))), "from itself"),
        (lambda: located(NOISY[:50]), "square"),
        (lambda: Euclidean(0), "at least 1"),
        (lambda: Euclidean(3, {0: [0, 0]}), "have 2 coordinates"),
        (lambda: Euclidean(anchors={0: [0, np.nan]}), "lack a coordinate"),
        (lambda: Euclidean(anchors={0: [0, 0], 1: [1]}), "equal length"),
        (lambda: located(NOISY, anchors={500: [0, 0]}), "none of the anchors"),
        (lambda: matfill.complete(NOISY, structure=Euclidean(), rank=2), "dimension="),
        (lambda: matfill.complete(NOISY, structure=Euclidean(), bounds=(0, 9)), "bounds="),
        (lambda: matfill.complete(NOISY, structure=Euclidean(), solver="gauss-newton"), "solver="),
        (lambda: matfill.complete_nuclear(NOISY, structure=Euclidean()), "Subspace"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("name", ["p{}".format, "{}".format])
def test_the_command_writes_coordinates_a_plot_and_a_report(cli, tmp_path, name):
    i, j = np.nonzero(NOISY > 0)
    pd.DataFrame({"from": map(name, i), "to": map(name, j), "metres": NOISY[i, j]}).to_csv("links.csv", index=False)
    pd.DataFrame(POINTS[:5], map(name, range(5)), ["east", "north"]).to_csv("anchors.csv", index_label="id", sep=";")
    flags = "links.csv", "--structure", "euclidean", "--anchors", "anchors.csv"
    cli("complete", *flags, "--coordinates", "xy.csv", "--plot", "map.png", "--report", "r.html", "--save", "m")
    found = pd.read_csv("xy.csv", dtype={"point": str}).set_index("point").loc[list(map(name, range(100)))]
    assert np.abs(found[["east", "north"]].to_numpy() - POINTS).max() < 0.03 and found.pinned.all()
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "<h2>Map</h2>" in (tmp_path / "r.html").read_text()
    assert "pin down every point" in cli("diagnose", *flags).output
    assert "need --structure euclidean" in cli("complete", "links.csv", "--dimension", 2, "--save", "m", code=1).output
    assert "also an input" in cli("complete", *flags, "--coordinates", "anchors.csv", code=1).output


@pytest.mark.filterwarnings("ignore::matfill.MatfillWarning")
def test_a_sparse_map_is_not_left_folded_and_its_intervals_hold():
    errors, inside = [], []
    for seed in 0, 2:
        rng = np.random.default_rng(seed)
        points = rng.random((400, 3))
        apart = np.linalg.norm(points[:, None] - points, axis=2)
        given = np.where(np.triu(apart < 0.2), apart * rng.normal(1, 0.05, apart.shape), np.nan)
        model = matfill.complete(given, structure=matfill.Euclidean(3))
        i, j = rng.choice(model.row_ids.difference(model.unpinned), (2, 3000))
        (found, low, high), new = model.predict_with_interval(i, j), apart[i, j] * rng.normal(1, 0.05, 3000)
        errors.append(np.sqrt(np.mean((found - apart[i, j]) ** 2)))
        inside.append(np.mean((low <= new) & (new <= high)))
    assert max(errors) < 0.025 and np.mean(inside) > 0.84  # from the true positions, the fit ends at 0.019
