// Every operation of the instruction form. Its constant, its parsing, its meaning and its scouting derive from its row.
// A file that includes this one defines the two macros first.
//
// PURE(constant, name, sources, on integers, on floats, facts...)
// MACHINE(constant, name, class, sources, facts...)
//
// name      for people. The tables of kernel/math/ know an operation by it
// sources   a letter for each of a, b, c and d, which gives its type: the instruction's (t), its source_type (s),
//           a predicate (p), uint32 (u) or uint64 (w)
// on ...    the result, as an expression of replay/semantics/integer.c or float.c; NONE where there is no such form
//           (an integer row sees a and b in source_type, so a source of another type is read from `sources`)
// facts     the other fields of struct op_facts, from `traits` on

// clang-format off
// NOLINTBEGIN(bugprone-branch-clone): the rows become cases of a switch, and many are NONE
PURE(MOVE, "move", "s", sources[0], NONE, IS_COPY, .hands_on = 1)
PURE(SELECT, "select", "ttp", sources[!(c & 1)], NONE, IS_COPY, .hands_on = 3)
// The bytes of b:a that c chooses. It packs and unpacks halves too.
PURE(PERMUTE, "permute", "sss", permute(joined(sources), c), NONE, .hands_on = 3, .twin = {"prmt.b"})

PURE(ADD, "add", "ss", narrow(lane, a + b), soft_add(soft, a, b),
     ON_INTEGERS | ON_FLOATS | IS_ROUNDED | IS_FUSABLE | HAS_CARRY, "add", {"add.?"})
PURE(SUBTRACT, "subtract", "ss", narrow(lane, a - b), soft_add(soft, a, b ^ format_sign(type)),
     ON_INTEGERS | ON_FLOATS | IS_ROUNDED | IS_FUSABLE | HAS_CARRY, "sub", {"sub.?"})
// Of integers, these two give the low half. A multiply-add of floats is fused.
PURE(MULTIPLY, "multiply", "ss", sources[0] * sources[1], soft_multiply(soft, a, b),
     ON_INTEGERS | ON_FLOATS | IS_ROUNDED | IS_FUSABLE | MAY_UNDERFLOW, "mul", {"mul.lo.?"})
PURE(MULTIPLY_ADD, "multiply-add", "sss", sources[0] * sources[1] + c, multiply_add(lane, soft, operands),
     ON_FLOATS | IS_ROUNDED, "fma", {"mad.lo.?"})
PURE(MULTIPLY_HIGH, "multiply", "ss", (uint128)a * (uint128)b >> type_bits(type), NONE, .twin = {"mul.hi.?"})
PURE(MULTIPLY_WIDE, "multiply", "sst", (uint64_t)a * (uint64_t)b + c, NONE, .twin = {"mad.wide.?"})
PURE(DIVIDE, "divide", "ss", divide(lane, a, b), soft_divide(soft, a, b),
     ON_INTEGERS | ON_FLOATS | IS_ROUNDED | HAS_UNIT | HAS_DIVISOR | MAY_UNDERFLOW, "div", {"div.?"})
PURE(REMAINDER, "remainder", "ss", divide(lane, a, b), NONE, ON_INTEGERS | HAS_DIVISOR, "rem", {"rem.?"})
PURE(NEGATE, "negate", "s", -a, a ^ format_sign(type), ON_INTEGERS | ON_FLOATS | SETS_SIGN, "neg", {"neg.s"})
PURE(ABSOLUTE, "abs", "s", a < 0 ? -a : a, format_magnitude(type, a),
     ON_INTEGERS | ON_FLOATS | SETS_SIGN, "abs", {"abs.s"})
PURE(MINIMUM, "min", "ss", narrow(lane, MIN(a, b)), extreme(lane, a, b),
     ON_INTEGERS | ON_FLOATS | IS_EXTREME, "min", {"min.?"})
PURE(MAXIMUM, "max", "ss", narrow(lane, MAX(a, b)), extreme(lane, a, b),
     ON_INTEGERS | ON_FLOATS | IS_EXTREME, "max", {"max.?"})
// The mode is a set of enum relation.
PURE(COMPARE, "compare", "ss", (mode & relation(a, b)) != 0, compare(lane, a, b), IS_FINAL)
PURE(CONVERT, "convert", "s", narrow(lane, a), convert(lane, soft, a), 0)
PURE(AND, "and", "ss", sources[0] & sources[1], NONE, ON_BITS, "and", {"and.b"})
PURE(OR, "or", "ss", sources[0] | sources[1], NONE, ON_BITS, "or", {"or.b"})
PURE(XOR, "xor", "ss", sources[0] ^ sources[1], NONE, ON_BITS, "xor", {"xor.b"})
PURE(SHIFT_LEFT, "shift", "tu", (uint128)a << MIN((uint32_t)sources[1], 64), NONE, ON_BITS, "shl", {"shl.b"})
PURE(SHIFT_RIGHT, "shift", "tu", a >> MIN((uint32_t)sources[1], 64), NONE, ON_BITS, "shr", {"shr.?"})
PURE(COPY_SIGN, "copysign", "ss", NONE, (a & format_sign(type)) | format_magnitude(type, b),
     ON_FLOATS | SETS_SIGN | IS_FINAL, "copysign")
// The mode has a bit for each enum number_class.
PURE(TEST_CLASS, "classify", "s", NONE, is_of_class(lane, a), IS_FINAL)

// With FLAG_APPROXIMATE, replay/semantics/approximate.c gives the result, from the row's `unit`.
PURE(RECIPROCAL, "reciprocal", "s", NONE, soft_divide(soft, format_one(type), a),
     ON_FLOATS | IS_ROUNDED | HAS_UNIT | HAS_POLE | TAMES_INFINITY, "rcp", .unit = APPROXIMATE_RECIPROCAL)
PURE(SQUARE_ROOT, "sqrt", "s", NONE, soft_square_root(soft, a),
     ON_FLOATS | IS_ROUNDED | HAS_UNIT, "sqrt", .unit = APPROXIMATE_SQUARE_ROOT)
PURE(RECIPROCAL_ROOT, "rsqrt", "s", NONE, NONE,
     ON_FLOATS | HAS_UNIT | HAS_POLE | TAMES_INFINITY, "rsqrt", .unit = APPROXIMATE_RECIPROCAL_ROOT)
PURE(EXP2, "exp2", "s", NONE, NONE,
     ON_FLOATS | HAS_UNIT | TAMES_INFINITY | MAY_UNDERFLOW, "ex2", .unit = APPROXIMATE_EXP2)
PURE(LOG2, "log2", "s", NONE, NONE, ON_FLOATS | HAS_UNIT | HAS_POLE, "lg2", .unit = APPROXIMATE_LOG2)
PURE(SINE, "sin", "s", NONE, NONE, ON_FLOATS | HAS_UNIT | TAKES_ANGLE, "sin", .unit = APPROXIMATE_SINE)
PURE(COSINE, "cos", "s", NONE, NONE, ON_FLOATS | HAS_UNIT | TAKES_ANGLE, "cos", .unit = APPROXIMATE_COSINE)
PURE(TANH, "tanh", "s", NONE, NONE, ON_FLOATS | HAS_UNIT | TAMES_INFINITY, "tanh", .unit = APPROXIMATE_TANH)
// a / b + c: an approximate division whose last multiply was fused.
PURE(DIVIDE_ADD, "divide", "sss", NONE, NONE, HAS_DIVISOR, .unit = APPROXIMATE_RECIPROCAL)
PURE(MATRIX_SUM, "mma", "ssss", sources[3], matrix_sum(lane, operands), IS_FINAL)

PURE(POPULATION_COUNT, "popc", "s", __builtin_popcountll((uint64_t)a), NONE, ON_BITS | GIVES_COUNT, "popc", {"popc.b"})
PURE(LEADING_ZEROS, "clz", "s", type_bits(type) - width_of((uint64_t)a), NONE, ON_BITS | GIVES_COUNT, "clz", {"clz.b"})
PURE(FIND_BIT, "bfind", "s", find_bit(type, a, mode), NONE,
     ON_BITS | GIVES_COUNT, "bfind", {"bfind.?", "bfind.shiftamt.?"}, {NULL, "shiftamt"})
PURE(FIND_NTH_BIT, "fns", "suu", find_nth_bit((uint32_t)a, (uint32_t)sources[1], (int32_t)c), NONE,
     ON_BITS, "fns", {"fns.b"})
PURE(BIT_REVERSE, "brev", "s", reverse((uint64_t)a, type_bits(type)), NONE, ON_BITS, "brev", {"brev.b"})
// c bits of a, from bit b.
PURE(BIT_EXTRACT, "bit field", "suu", extract(type, a, field_count(type, sources[1]), field_count(type, c)), NONE,
     ON_BITS, "bfe", {"bfe.?"})
// b, with d bits from bit c replaced by a.
PURE(BIT_INSERT, "bit field", "ssuu", insert(type, sources), NONE, ON_BITS, "bfi", {"bfi.b"})
// Of b:a by c. Mode 1 clamps c at 32, and mode 0 wraps it.
PURE(FUNNEL_LEFT, "funnel shift", "sss", joined(sources) << funnel_count(mode, c) >> 32, NONE,
     .twin = {"shf.l.wrap.b", "shf.l.clamp.b"})
PURE(FUNNEL_RIGHT, "funnel shift", "sss", joined(sources) >> funnel_count(mode, c), NONE,
     .twin = {"shf.r.wrap.b", "shf.r.clamp.b"})
// The mode is the truth table.
PURE(LOGIC, "lop3", "sss", logic(mode, sources[0], sources[1], c), NONE, 0)
// c is the carry in, and the second result the carry out.
PURE(ADD_CARRY, "add", "sss", add_with_carry(type, sources, second_result), NONE, 0)
// Mode 1 takes the top of the 48-bit product.
PURE(MULTIPLY_24, "multiply", "ss", extract(type, a, 0, 24) * extract(type, b, 0, 24) >> 16 * mode, NONE,
     ON_BITS, "mul24", {"mul24.lo.?", "mul24.hi.?"}, {"lo", "hi"})
// The mode is a set of enum dot.
PURE(DOT_PRODUCT, "dot product", "sss", dot_product(mode, sources[0], sources[1], c), NONE, 0)
// Of a coordinate on a struct texture_axis. The mode is an enum texel_place.
PURE(TEXEL_PLACE, "texture fetch", "uw", texel_place(lane), NONE, 0)
// Of a channel's bits, its enum texel_format and its size.
PURE(TEXEL_VALUE, "texture fetch", "uuu", texel_value(sources[0], (uint32_t)sources[1], (uint32_t)c), NONE, 0)

MACHINE(SPECIAL, "special register", STATE, "", 0) // the mode is an enum special
MACHINE(SYMBOL, "address", STATE, "", 0)           // of kernel->symbols[immediate]
MACHINE(ACTIVE_MASK, "activemask", STATE, "", 0)
MACHINE(LEADER, "elect", STATE, "p", 0)            // the warp's lowest active lane in which a is false, or 32
MACHINE(LOAD, "load", MEMORY, "w", 0)
MACHINE(STORE, "store", MEMORY, "wt", 0)
MACHINE(ATOMIC, "atomic", MEMORY, "wtt", 0) // the mode is an enum atomic; the result is the old value
// The mask, value, lane and clamp. The second result says whether the lane was in range.
MACHINE(SHUFFLE, "shuffle", WARP, "usuu", .hands_on = 2)
MACHINE(VOTE, "vote", WARP, "us", 0)
MACHINE(MATCH, "match", WARP, "us", 0)
MACHINE(REDUCE, "warp reduction", WARP, "us", 0) // the mode is an enum atomic
MACHINE(MATRIX, "matrix product", WARP, "uwwu", 0)
// These two have no mask: four whole warps take part. See kernel/ir/tile.h.
MACHINE(TILE, "matrix product", WARP, "wwww", 0)
MACHINE(GROUP_BARRIER, "warpgroup barrier", WARP, "", 0)
MACHINE(WARP_BARRIER, "__syncwarp", WARP, "u", 0)
MACHINE(BARRIER, "__syncthreads", CONTROL, "sss", 0) // number, thread count or 0, predicate; see enum barrier
MACHINE(FENCE, "fence", CONTROL, "", 0)              // the mode is an enum fence
MACHINE(BRANCH, "branch", CONTROL, "", 0)            // to the site in immediate
MACHINE(JUMP, "indirect branch", CONTROL, "s", 0)    // the mode is an enum jump
// See kernel/ir/async.h for these four.
MACHINE(BULK, "bulk copy", CONTROL, "wwww", 0)
MACHINE(SIGNAL, "mbarrier", CONTROL, "uwu", 0)
MACHINE(AWAIT, "mbarrier", CONTROL, "uu", 0)
MACHINE(CLUSTER_BARRIER, "cluster barrier", CONTROL, "", 0)
// See kernel/ir/tensor_memory.h for these three.
MACHINE(COLUMNS, "allocation of tensor memory", CONTROL, "u", 0)
MACHINE(TENSOR_COPY, "copy to tensor memory", CONTROL, "wu", 0)
MACHINE(TENSOR_TILE, "matrix product", CONTROL, "wwww", 0)
MACHINE(PRINT, "printf", CONTROL, "ss", 0)           // generic addresses of the format and of the arguments
MACHINE(EXIT, "exit", CONTROL, "", 0)
MACHINE(STOP, "stop", CONTROL, "", 0) // reaching it ends the replay; the site's text says why
// NOLINTEND(bugprone-branch-clone)
// clang-format on

#undef PURE
#undef MACHINE
