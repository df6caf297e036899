"""The example frame in OpenSeesPy: fibre beams and columns, Maxwell dampers. Units: kN, m, s.

OpenSees holds one model for the whole process, so parallel runs need a process each.
"""

import os
from typing import Any

import numpy as np

from settlewatch.domain.errors import SettlewatchError, require_extra
from settlewatch.offline.sensitivity.building import (
    BAY_M,
    BAYS,
    BEAM,
    COLUMN,
    COVER_M,
    STOREYS_M,
    Properties,
    Section,
    demands,
    rayleigh,
)
from settlewatch.offline.sensitivity.motions import GRAVITY_M_S2, Motion, strong_motion

STEP_S = 0.02
_CONCRETE, _STEEL, _DAMPER = 1, 2, 3
_COLUMN, _BEAM = 1, 2
_FLOORS = range(1, len(STOREYS_M) + 1)
_LINES = range(BAYS + 1)


def frame(
    record: str | None = None, pga_g: float | None = None, **values: float
) -> dict[str, float]:
    """Peak base shear, roof displacement and storey drift under a ground motion."""
    ops, given = _opensees(), Properties(**values)
    ops.wipe()
    ops.logFile(os.devnull, "-noEcho")
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    _define_sections(ops, given)
    _add_members(ops, given)
    _load_gravity(ops, given)
    first, _, third = np.sqrt(ops.eigen(3))
    by_mass, by_stiffness = rayleigh(given.damping_ratio, first, third)
    ops.rayleigh(by_mass, 0.0, 0.0, by_stiffness)
    _add_dampers(ops, given)
    return _shake(ops, strong_motion(record, pga_g))


def _opensees() -> Any:
    require_extra("opensees", "openseespy")
    try:
        import openseespy.opensees as ops
    except ImportError, RuntimeError:
        raise SettlewatchError(
            "OpenSeesPy cannot be loaded. On Debian, run: apt install libblas3 liblapack3"
        ) from None
    return ops


def _node(floor: int, line: int) -> int:
    return 10 * floor + line + 1


def _define_sections(ops: Any, given: Properties) -> None:
    fc_kpa, ec_kpa = 1e3 * given.fc_mpa, 1e3 * given.ec_mpa
    # Concrete02's initial modulus is twice its strength over the strain at the peak.
    compression = -fc_kpa, -2 * fc_kpa / ec_kpa, -0.2 * fc_kpa, -0.01
    tension = 330 * np.sqrt(given.fc_mpa), 0.05 * ec_kpa
    ops.uniaxialMaterial("Concrete02", _CONCRETE, *compression, 0.1, *tension)
    steel = 1e3 * given.fy_mpa, 1e3 * given.es_mpa, 0.01
    ops.uniaxialMaterial("Steel02", _STEEL, *steel, 18.0, 0.925, 0.15)
    _define_section(ops, _COLUMN, COLUMN, "PDelta")
    _define_section(ops, _BEAM, BEAM, "Linear")


def _define_section(ops: Any, tag: int, section: Section, geometry: str) -> None:
    y_m, z_m = section.depth_m / 2, section.width_m / 2
    ops.section("Fiber", tag)
    ops.patch("rect", _CONCRETE, 12, 1, -y_m, -z_m, y_m, z_m)
    layers_m = np.linspace(COVER_M - y_m, y_m - COVER_M, len(section.bars))
    for layer_m, count in zip(layers_m.tolist(), section.bars, strict=True):
        ops.fiber(layer_m, 0.0, count * section.bar_m2, _STEEL)
    ops.beamIntegration("Lobatto", tag, tag, 4)
    ops.geomTransf(geometry, tag)


def _floor_share(line: int) -> float:
    return (0.5 if line in (0, BAYS) else 1) / BAYS


def _add_members(ops: Any, given: Properties) -> None:
    for floor, level_m in enumerate(np.cumsum((0, *STOREYS_M)).tolist()):
        for line in _LINES:
            here = _node(floor, line)
            ops.node(here, line * BAY_M, level_m)
            if floor == 0:
                ops.fix(here, 1, 1, 1)
                continue
            mass_t = _floor_share(line) * given.floor_kn / GRAVITY_M_S2
            ops.mass(here, mass_t, 0.0, 0.0)
            ops.element("forceBeamColumn", here, _node(floor - 1, line), here, _COLUMN, _COLUMN)
            if line:
                ops.element("forceBeamColumn", 100 + here, here - 1, here, _BEAM, _BEAM)


def _add_dampers(ops: Any, given: Properties) -> None:
    """One diagonal in the middle bay of each storey, with exponent 1."""
    spring, dashpot = 1e3 * given.damper_k_kn_per_mm, 1e3 * given.damper_c_kn_s_per_mm
    for floor, height_m in zip(_FLOORS, STOREYS_M, strict=True):
        # A truss of unit area gives its material a strain, not an extension.
        length_m, tag = float(np.hypot(BAY_M, height_m)), _DAMPER + floor
        ops.uniaxialMaterial("Maxwell", tag, spring * length_m, dashpot * length_m, 1.0, 1.0)
        ops.element("Truss", 200 + floor, _node(floor - 1, 1), _node(floor, 2), 1.0, tag)


def _choose_solver(ops: Any) -> None:
    ops.wipeAnalysis()
    ops.constraints("Plain")
    ops.numberer("RCM")
    ops.system("BandGeneral")
    ops.test("NormDispIncr", 1e-6, 30)
    ops.algorithm("Newton")


def _load_gravity(ops: Any, given: Properties) -> None:
    ops.timeSeries("Linear", 1)
    ops.pattern("Plain", 1, 1)
    beams = [100 + _node(floor, line) for floor in _FLOORS for line in _LINES[1:]]
    ops.eleLoad("-ele", *beams, "-type", "-beamUniform", -given.floor_kn / (BAYS * BAY_M))
    _choose_solver(ops)
    ops.integrator("LoadControl", 0.1)
    ops.analysis("Static")
    if ops.analyze(10):
        raise RuntimeError("no convergence under gravity")
    ops.loadConst("-time", 0.0)


def _shake(ops: Any, motion: Motion) -> dict[str, float]:
    shaking = (GRAVITY_M_S2 * motion.acceleration_g).tolist()
    ops.timeSeries("Path", 2, "-dt", motion.step_s, "-values", *shaking)
    ops.pattern("UniformExcitation", 2, 1, "-accel", 2)
    _choose_solver(ops)
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    shear_kn, floors_m = [], []
    while ops.getTime() < motion.duration_s:
        _advance(ops)
        ops.reactions()
        shear_kn.append(sum(ops.nodeReaction(_node(0, line), 1) for line in _LINES))
        floors_m.append([ops.nodeDisp(_node(floor, 1), 1) for floor in _FLOORS])
    return demands(np.array(shear_kn), np.array(floors_m))


def _advance(ops: Any) -> None:
    """Take one step; if it does not converge, a shorter one by a sturdier method."""
    if not ops.analyze(1, STEP_S):
        return
    ops.algorithm("KrylovNewton")
    if all(ops.analyze(1, STEP_S / parts) for parts in (2, 8, 32, 128)):
        raise RuntimeError(f"no convergence at {ops.getTime():.2f} s")
    ops.algorithm("Newton")
