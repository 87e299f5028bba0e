"""What LLVM is told about the compiled code, and how it optimises it."""

import operator
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, compiler

OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def set_apart(access: Any, name: str) -> Any:
    """Promise that only accesses of this name touch this memory, so that a loop keeps it in a register."""
    add, start = access.module.add_metadata, ir.IntType(64)(0)
    kind = add([name, add(["online-sgd"]), start])
    access.set_metadata("tbaa", add([kind, kind, start]))
    return access


def _part(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    bounds = context.make_helper(builder, signature.args[1], args[1])
    stop = builder.select(builder.icmp_signed("<", bounds.stop, array.nitems), bounds.stop, array.nitems)
    size = builder.sub(stop, bounds.start)
    array.nitems = builder.select(cgutils.is_neg_int(builder, size), size.type(0), size)
    array.data, array.shape = (
        builder.gep(array.data, [bounds.start]),
        cgutils.pack_array(builder, [array.nitems]),
    )
    return array._getvalue()


def _forwards(target: Any) -> Any:
    """A target where no index or slice counts from the end, which spares a test at every access."""

    def get_function(function: Any, signature: Any, *others: Any) -> Any:
        indexing = getattr(function, "typing_key", None) in (operator.getitem, operator.setitem)
        if indexing and isinstance(signature.args[0], types.Buffer):
            array, index, *value = signature.args
            if index == types.slice2_type and array.ndim == 1 and array.layout == "C" and not value:
                return lambda builder, args: _part(target, builder, signature, args)
            unsigned = {
                types.int64: types.uint64,
                types.UniTuple(types.int64, 2): types.UniTuple(types.uint64, 2),
            }
            function = function.get_impl_key(signature)
            signature = signature.replace(args=(array, unsigned.get(index, index), *value))
        return target.get_function(function, signature, *others)

    return target.subtarget(get_function=get_function)


class _Optimised(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        for block in (block for function in module.functions for block in function.blocks):
            for step in block.instructions:
                masked = isinstance(step, ir.CallInstr) and step.callee.name.startswith("llvm.masked")
                if (masked or step.opname in ("load", "store")) and "tbaa" not in step.metadata:
                    set_apart(step, "(arrays)")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        # Loops here run a few times, or have explicit lanes. To vectorise or unroll them only costs.
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = False
        builder = llvm.create_pass_builder(self.codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Unemitted(_Optimised):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class Entry(compiler.Compiler):  # type: ignore[misc]
    """Compiles a function that Python calls, with all that it calls in turn."""

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        library = _Optimised(target.codegen(), "entry")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)
        self.state.targetctx = _forwards(self.state.targetctx)


class Callee(compiler.Compiler):  # type: ignore[misc]
    """Compiles a function that only compiled code calls, as far as LLVM's own form.

    The entry point that links it in optimises it and makes the machine code. Numba would do both again at
    every level of the calls, which was a third of the time to compile.
    """

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        # Numba tells functions apart by their executables, which must be built-in functions.
        target = target.subtarget(get_executable=lambda library, *_: library.finalize() or [].clear)
        super().__init__(typing, target, _Unemitted(target.codegen(), "callee"), *others)
        self.state.targetctx = _forwards(self.state.targetctx)
