"""One test for each undocumented library interface in use, to locate failures after upgrades."""

import pickle
import subprocess
import sys

import numba
import numpy as np
import nutpie
import pyarrow as pa
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numba.core import event
from nutpie.compile_pymc import CompiledPyMCModel
from pymc.distributions.distribution import _support_point
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import _logprob
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

import pmfield as pf
from pmfield import jit, notice
from pmfield.mcmc.nutpie_model import build_compiled_model
from pmfield.mcmc.nuts import _STATISTICS
from pmfield.pymc.counts import DensityCountsRV
from pmfield.pymc.density_field import DensityFieldRV
from pmfield.pymc.ops import Unwhiten
from pmfield.pymc.points import DensityPointsRV
from pmfield.pymc.transforms import SaddleTransform
from pmfield.reparameterization.builder import build_transform
from pmfield.reparameterization.scale import pack_scale_parameters
from pmfield.reparameterization.transform import unwhiten_field
from tests.cases import draw_multimodal_counts, fit_unit_interval

GRID = pf.Grid((0, 1), 8)


@pytest.fixture(scope="module")
def fit():
    return fit_unit_interval(draw_multimodal_counts(8, 100), 1)


@pytest.fixture(scope="module")
def model(fit):
    parameters = build_transform(fit.path), pack_scale_parameters(fit.path)
    return build_compiled_model(fit.model, *parameters)


def test_nutpie_compiled_model_accepts_callbacks(model):
    assert isinstance(model, CompiledPyMCModel)
    assert (model.n_dim, model.shapes) == (9, {"z": (8,), "s": ()})


def test_nutpie_raw_trace_includes_tuning_rows(model):
    options = {"draws": 7, "tune": 20, "chains": 2, "seed": 0, "progress_bar": False}
    variables, statistics = nutpie.sample(model, return_raw_trace=True, **options).get_arrow_trace()
    assert [batch.num_rows for batch in variables] == [27, 27]
    assert len(pa.array(variables[0].column("z")).flatten()) == 27 * 8
    assert statistics[0].column("tuning").to_pylist() == [True] * 20 + [False] * 7
    assert set(_STATISTICS) <= set(statistics[0].schema.names)


@pytest.mark.parametrize("op_type", [DensityFieldRV, DensityPointsRV, DensityCountsRV])
@pytest.mark.parametrize("registry", [_logprob, _support_point], ids=["logprob", "support_point"])
def test_pymc_registries_dispatch_to_package(registry, op_type):
    assert registry.dispatch(op_type).__module__ == op_type.__module__


def test_pymc_default_transform_registry_is_used():
    with pm.Model() as model:
        field = pf.DensityField("field", GRID, eta=1, ell=1)
    assert model.rvs_to_transforms[field] is field.owner.op.field_transform
    assert _default_transform(field.owner.op, field) is field.owner.op.field_transform


def test_pymc_model_maps_accept_new_value_variable():
    with pm.Model() as model:
        field = pf.DensityField("field", GRID, eta=1, ell=1)
        old_value = model.rvs_to_values[field]
        pf.DensityCounts("n", GRID, field, observed=np.arange(8))
    [value] = model.value_vars
    assert old_value not in model.values_to_rvs
    assert model.values_to_rvs[value] is field
    assert isinstance(model.rvs_to_transforms[field], SaddleTransform)


def test_pymc_transformed_value_exposes_transform():
    # At this ell, differences of the field have no significant digits, so logp must read z.
    with pm.Model() as model:
        pf.DensityField("field", GRID, eta=4, ell=1e6)
    evaluate_logp = model.compile_logp(mode="FAST_COMPILE")
    z = np.random.default_rng(0).normal(size=8)
    difference = evaluate_logp({"field_white__": z}) - evaluate_logp({"field_white__": 0 * z})
    assert difference == pytest.approx(-z @ z / 2)


def test_pytensor_numba_dispatch_compiles_ops(fit):
    packed, z = build_transform(fit.path), np.linspace(-1, 1, 8)
    single = Unwhiten().make_node(packed, pt.dvector(), -2.0)
    batch = Unwhiten().make_node(packed, pt.dmatrix(), np.array([-2.0]), [[0, packed.size]])
    for node in (single, batch):
        assert numba_funcify_and_cache_key(node.op, node=node)[1] is not None
    function = pytensor.function([single.inputs[1]], single.outputs[0], mode="NUMBA")
    np.testing.assert_allclose(function(z), unwhiten_field(packed, z, -2.0)[0])


def test_numba_stack_intrinsic_allocates_separate_arrays():
    @numba.njit
    def sum_arrays():
        first, second = jit.allocate_stack_array(), jit.allocate_stack_array()
        first[3, 3], second[0, 0] = 2.0, 5.0
        return first.sum(), second.sum()

    assert sum_arrays() == (2, 5)


def test_numba_writable_intrinsic_retypes_readonly_array():
    array = np.arange(6.0)
    array.flags.writeable = False
    convert = numba.njit(lambda values: jit.as_contiguous(values))
    np.testing.assert_array_equal(convert(array), array)
    assert convert.nopython_signatures[0].return_type == numba.float64[::1]


def test_numba_address_intrinsic_returns_view():
    @numba.njit
    def set_element(array):
        jit.get_unowned_view(array, 1, (2, 2))[1, 0] = 7.0

    array = np.zeros(6)
    set_element(array)
    assert array.tolist() == [0, 0, 0, 7, 0, 0]


def test_numba_compile_event_starts_notice(monkeypatch):
    original_notice, modules = notice.report_slow_compilation, []

    def record_notice():
        modules.append(return_input.__module__)
        return original_notice()

    def return_input(x):
        return x

    monkeypatch.setattr(notice, "report_slow_compilation", record_notice)
    for return_input.__module__ in ("other.module", "pmfield.example"):
        with event.install_recorder("numba:compile") as recorder:
            numba.njit(return_input)(1)
        assert [each.is_start for _, each in recorder.buffer] == [True, False]
    assert modules == ["pmfield.example"]


def test_numba_calls_linked_kernel_by_symbol(fit):
    packed, z = build_transform(fit.path), np.linspace(-1, 1, 8)
    caller = numba.njit(lambda packed, z: unwhiten_field(packed, z, -2.0)[0])
    np.testing.assert_array_equal(caller(packed, z), unwhiten_field(packed, z, -2.0)[0])
    lines = caller.inspect_llvm(caller.signatures[0]).splitlines()
    assert any("external" in line and unwhiten_field.symbol in line for line in lines)


def test_pickled_pytensor_function_loads_linked_kernel_in_new_process(fit):
    packed, z = build_transform(fit.path), np.linspace(-1, 1, 8)
    node = Unwhiten().make_node(packed, pt.dvector(), -2.0)
    function = pytensor.function([node.inputs[1]], node.outputs[1], mode="NUMBA")
    code = "import pickle, sys; function, z = pickle.load(sys.stdin.buffer); print(function(z))"
    expected = function(z)  # The new process then finds the caller in the disk cache.
    output = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps((function, z))
    )
    assert float(output) == pytest.approx(expected)
