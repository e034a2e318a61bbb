"""Keeping convolutions fast inside loops.

XLA's CPU compiler rearranges a convolution for its fast kernel only at a program's top level. In
a loop, one in any other layout, as every gradient is, runs some 30 times slower.
"""

import functools
from typing import Any

import jax
from jax import lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

from gaussjax.ops.dense import flax_layout


def channels_last(program: Any) -> Any:
    """Returns an equal jaxpr in which every convolution, at any depth, has Flax's layout."""
    if isinstance(program, Jaxpr):
        return program.replace(eqns=list(map(_equation, program.eqns)))
    if isinstance(program, ClosedJaxpr):
        return program.replace(jaxpr=channels_last(program.jaxpr))
    return tuple(map(channels_last, program)) if type(program) is tuple else program


def _equation(equation: JaxprEqn) -> JaxprEqn:
    if equation.primitive is not lax.conv_general_dilated_p:
        return equation.replace(params={k: channels_last(v) for k, v in equation.params.items()})
    rearranged = jax.jit(functools.partial(_convolve, **equation.params))
    (call,) = jax.make_jaxpr(rearranged)(*(operand.aval for operand in equation.invars)).eqns
    return call.replace(invars=equation.invars, outvars=equation.outvars)


def _convolve(x: jax.Array, kernel: jax.Array, *, dimension_numbers: Any, **params: Any) -> Any:
    (batch, inputs, *space), (outputs, fan_in, *taps), result = dimension_numbers
    layout = flax_layout(x.ndim - 2)
    operands = x.transpose(batch, *space, inputs), kernel.transpose(*taps, fan_in, outputs)
    y = lax.conv_general_dilated_p.bind(*operands, dimension_numbers=layout, **params)
    return jax.numpy.moveaxis(y, layout.out_spec, result)
