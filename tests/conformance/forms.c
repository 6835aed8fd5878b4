#include "tests/conformance/forms.h"

#include <stdio.h>
#include <string.h>

#define INTEGERS "{u16,s16,u32,s32,u64,s64}"
#define WORDS "{u32,s32,u64,s64}"
#define ALL_INTEGERS "{u8,s8,u16,s16,u32,s32,u64,s64}"
#define BITS "{b16,b32,b64}"
#define ROUND "{rn,rz,rm,rp}"
#define WHOLE "{rni,rzi,rmi,rpi}"
#define FTZ "{,.ftz}"
#define SAT "{,.sat}"
#define RELU "{,.relu}"
#define HALVES "{f16,f16x2}"
#define BRAINS "{bf16,bf16x2}"
#define RELATIONS "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"
#define PEERS "and.b32 %t, %a, 3; match.any.sync.b32 %t, %t, -1; "
#define MMA "mma.sync.aligned.m16n8"
#define FOUR_SUMS "<%v0|%v1|%v2|%v3>"
#define ADDENDS "<%w6|%w7|%w7|%w6>"
#define CONSTANTS "{0f40400000,0f42240000,0f3dcccccd,0f3f000000,0f4a123456,0fc1234567}"

// Braces expand as in a shell. The letters are the shapes of the result and the sources: 1 and 2 are the opcode's last
// and last but one type, p a predicate, n a bit count, i and l integers of 32 and 64 bits, w twice the last type, f two
// floats, and 3 as many of the last but one type as fill 64 bits. A form that names no operands gets %r, then %a, %b,
// %c and %d. %s and the predicate %q make a second result.
static const char *const patterns[][2] = {
    {"111", "{add,sub,mul.lo,mul.hi,div,rem,min,max}." INTEGERS},
    {"111", "{add,sub}.sat.s32"},
    {"111", "{add,min,max}.{u16x2,s16x2}"},
    {"111", "{min,max}.relu.{s32,s16x2}"},
    {"1111", "{mad.lo,mad.hi,sad}." INTEGERS},
    {"1111", "{mad,mad24}.hi.sat.s32"},
    {"w11", "mul.wide.{u16,s16,u32,s32}"},
    {"w11w", "mad.wide.{u16,s16,u32,s32}"},
    {"111", "mul24.{lo,hi}.{u32,s32}"},
    {"1111", "mad24.{lo,hi}.{u32,s32}"},
    {"11", "{neg,abs}.{s16,s32,s64}"},
    {"i1", "{popc,clz}.{b32,b64}"},
    {"i1", "bfind{,.shiftamt}." WORDS},
    {"11", "brev.{b32,b64}"},
    {"11nn", "bfe." WORDS},
    {"111nn", "bfi.{b32,b64}"},
    {"11n", "szext.{clamp,wrap}.{u32,s32}"},
    {"1nn", "bmsk.{clamp,wrap}.b32"},
    {"11nn", "and.b32 %b, %b, 31; sub.s32 %c, %c, 8; fns.b32 %r, %a, %b, %c"},
    {"iiii", "{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}"},
    {"111", "{and,or,xor}.{pred,b16,b32,b64}"},
    {"11", "not.{pred,b16,b32,b64}"},
    {"11", "cnot." BITS},
    {"1111", "lop3.b32 %r, %a, %b, %c, {0x96,0xe8,0x1b,0xca,0x01}"},
    {"11n", "{shl,shr}." BITS},
    {"11n", "shr." INTEGERS},
    {"111n", "shf.{l,r}.{clamp,wrap}.b32"},
    {"1111", "prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}"},
    {"1111", "add.cc.u32 %s, %s, 0; {add,sub}.cc.u32 %r, %a, %b; addc.u32 %s, 0, 0"},
    {"1111", "sub.cc.u32 %r, %a, %b; subc.u32 %s, %c, 0"},
    {"1111", "add.cc.u32 %r, %a, %b; subc.u32 %s, %c, 0"},
    {"11111", "add.cc.u32 %r, %a, %b; addc.cc.u32 %r, %c, %d; addc.u32 %s, 0, 0"},
    {"11111", "sub.cc.u32 %r, %a, %b; subc.cc.u32 %r, %c, %d; subc.u32 %s, 0, 0"},
    {"11111", "add.cc.u64 %r, %a, %b; addc.cc.u64 %r, %c, %d; addc.u32 %s, 0, 0"},
    {"11111", "sub.cc.s64 %r, %a, %b; subc.cc.s64 %r, %c, %d; subc.u32 %s, 0, 0"},
    {"1111", "mad.{lo,hi}.cc." WORDS " %r, %a, %b, %c; addc.u32 %s, 0, 0"},
    {"11111", "add.cc.u32 %r, %c, %d; madc.{lo,hi}.cc.{u32,s32} %r, %a, %b, %c; addc.u32 %s, 0, 0"},
    {"11111", "add.cc.u64 %r, %c, %d; madc.{lo,hi}.{u64,s64} %r, %a, %b, %c"},
    {"iiii", "{vadd,vsub,vabsdiff,vmin,vmax,vavrg}{2,4}.{u32.u32.u32,s32.s32.s32}{,.sat,.add}"},
    {"iiii", "vset{2,4}.{u32.u32,s32.s32}.{eq,ne,lt,ge}{,.add}"},
    {"iii", "{vsub,vabsdiff,vmin,vmax}.{u32.u32.u32,s32.s32.s32}" SAT},
    {"iii", "vadd.{u32.u32.u32,s32.s32.s32" SAT "}"},
    {"iiii", "{vadd,vsub}.{u32.u32.u32,s32.s32.s32}.add"},
    {"iiii", "{vabsdiff,vmin,vmax}.{u32.u32.u32,s32.s32.s32}.{add,min,max}"},
    {"iini", "{vshl,vshr}.u32.u32.u32.{clamp,wrap}.add"},
    {"iiii", "cvt.pack.sat.{u8,s8,u4,s4,u2,s2}.s32.b32"},
    {"iii", "cvt.pack.sat.{u16,s16}.s32"},
    {"p11", "setp.{eq,ne,lt,le,gt,ge}." INTEGERS},
    {"p11", "setp.{lo,ls,hi,hs}.u32"},
    {"p11", "setp." RELATIONS ".{f32,ftz.f32,f64,f16,ftz.f16,bf16}"},
    {"p11p", "setp.lt.{and,or,xor}.{s32,f32,f16x2,bf16x2} %r|%q, %a, %b, {%c,!%c}"},
    {"p11", "setp.{le,neu}.{f32,f16x2,bf16x2} %r|%q, %a, %b"},
    {"211", "set.{eq,lt}.{u32,s32,f32}.{s16,u32,s64,f32,f64}"},
    {"211p", "set.gtu.{and,or,xor}" FTZ ".{u32,f32}.f32"},
    {"211", "set.{eq,ltu}.{f16.f16,f16.f32,u16.f16,u32.f16,bf16.f32,u32.bf16,f16x2.f16x2,u32.f16x2,bf16x2.bf16x2}"},
    {"111p", "selp.{b16,s32,u64,f32,f64}"},
    {"2221", "slct.{b16,u32,f64}.{s32,f32}"},
    {"2221", "slct.ftz.u32.f32"},
    {"p1", "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}"},
    {"111", "copysign.{f32,f64}"},
    {"111", "{add,sub,mul}{,.rn,.rz,.rm,.rp}{" FTZ SAT ".f32,.f64}"},
    {"111", "{add,sub,mul}{,.rn}{" FTZ SAT "." HALVES ",." BRAINS "}"},
    {"1111", "{fma,mad}." ROUND "{" FTZ SAT ".f32,.f64}"},
    {"1111", "fma.rn{" FTZ "{,.sat,.relu}." HALVES "," RELU "." BRAINS "}"},
    {"111", "div.{" ROUND "{" FTZ ".f32,.f64},{approx,full}" FTZ ".f32}"},
    {"11", "{rcp,sqrt}." ROUND "{" FTZ ".f32,.f64}"},
    {"11", "{rcp,sqrt,rsqrt,ex2,lg2,sin,cos}.approx" FTZ ".f32"},
    {"11", "{rcp.approx.ftz,rsqrt.approx.ftz,rsqrt.approx}.f64"},
    {"11", "tanh.approx.{f32," HALVES "," BRAINS "}"},
    {"11", "ex2.approx.{" HALVES ",ftz." BRAINS "}"},
    {"11", "{neg,abs}{" FTZ ".{f32,f16,f16x2},.{f64,bf16,bf16x2}}"},
    {"111", "{min,max}{" FTZ "{,.NaN}{,.xorsign.abs}.{f32,f16,f16x2},{,.NaN}{,.xorsign.abs}." BRAINS ",.f64}"},
    {"21", "cvt." ALL_INTEGERS "." ALL_INTEGERS},
    {"21", "cvt.sat.{{u8,s8}.{u16,s16,u32,s32,s64},{u16,s16}.{u32,s32,u64},u32.{s32,u64,s64},s32.{u32,u64,s64}}"},
    {"21", "cvt.sat.{u64.{s32,s64},s64.u64}"},
    {"21", "cvt." WHOLE "." ALL_INTEGERS ".{f16,f32,f64}"},
    {"21", "cvt." WHOLE "." INTEGERS ".bf16"},
    {"21", "cvt.{rmi,rpi}.ftz" SAT "." WORDS ".f32"},
    {"21", "cvt." ROUND ".{f16,f32,f64}." ALL_INTEGERS},
    {"21", "cvt." ROUND ".bf16." INTEGERS},
    {"21", "cvt.rn.sat.{f16,f32,f64}.s32"},
    {"21", "cvt{,." WHOLE "}{" FTZ SAT ".f32.f32," SAT ".{f64.f64,f16.f16},.bf16.bf16}"},
    {"21", "cvt." ROUND "{" FTZ SAT ".{f32.f64,f16.f32}," SAT ".f16.f64," FTZ ".bf16.f32,.bf16.f64}"},
    {"21", "cvt{" FTZ SAT ".{f64.f32,f32.f16}," SAT ".f64.f16," FTZ ".f32.bf16,.f64.bf16}"},
    {"21", "cvt." ROUND ".{f16.bf16,bf16.f16}"},
    {"21", "cvt.{rn,rz}{.relu,.satfinite,.relu.satfinite}.{f16,bf16}.f32"},
    {"211", "cvt.{rn,rz}" RELU "{,.satfinite}.{f16x2,bf16x2}.f32"},
    {"21", "cvt.{rna{,.satfinite},{rn,rz}" RELU "}.tf32.f32"},
    {"211", "cvt.rn.satfinite" RELU ".{e4m3x2,e5m2x2}.f32"},
    {"21", "cvt.rn.satfinite" RELU ".{e4m3x2,e5m2x2}.f16x2"},
    {"21", "cvt.rn" RELU ".f16x2.{e4m3x2,e5m2x2}"},
    {"111", "atom.{global,shared}.{add.{u32,u64,f32,f64,noftz." HALVES ",noftz." BRAINS "},{min,max}." WORDS "}"},
    {"111", "atom.{global,shared}.{{inc,dec}.u32,{and,or,xor,exch}.{b32,b64}}"},
    {"1111", "atom.{global,shared}.cas." BITS},
    // Warp instructions among the lanes that have something in common.
    {"iiip", PEERS "vote.sync.ballot.b32 %r, %c, %t"},
    {"iiip", PEERS "redux.sync.{add,min}.u32 %r, %b, %t"},
    {"iiip", PEERS "bfind.u32 %u, %t; shfl.sync.idx.b32 %r, %b, %u, 31, %t"},
    // Tensor cores. %w0 to %w7 are the words of the sources, and %v0 to %v3 make the results. <a|b> is a vector.
    {"l333f", MMA "k16.row.col.f32.{f16.f16,bf16.bf16}.f32 " FOUR_SUMS ", <%w0|%w1|%w2|%w3>, <%w4|%w5>, " ADDENDS},
    {"l333f", MMA "k8.row.col.f32.{f16.f16,bf16.bf16}.f32 " FOUR_SUMS ", <%w0|%w1>, <%w4>, " ADDENDS},
    {"l333f", MMA "k8.row.col.f32.tf32.tf32.f32 " FOUR_SUMS ", <%w0|%w1|%w2|%w3>, <%w4|%w5>, " ADDENDS},
    {"l333f", MMA "k4.row.col.f32.tf32.tf32.f32 " FOUR_SUMS ", <%w0|%w1>, <%w4>, " ADDENDS},
    {"l3333", MMA "k16.row.col.f16.f16.f16.f16 <%v0|%v1>, <%w0|%w1|%w2|%w3>, <%w4|%w5>, <%w6|%w7>"},
    {"l3333", MMA "k8.row.col.f16.f16.f16.f16 <%v0|%v1>, <%w0|%w1>, <%w4>, <%w6|%w7>"},
    {"lllll", "ldmatrix.sync.aligned.m8n8{,.trans}.shared.b16.{x1 <%v0>,x2 <%v0|%v1>,x4 <%v0|%v1|%v2|%v3>}, [%u]"},
    // What the assembler folds and fuses.
    {"11", "div.{approx,full}" FTZ ".f32 %r, %a, {" CONSTANTS ",0f7f123456,0f00012345}"},
    {"11", "{rcp,sqrt,rsqrt,ex2,lg2,sin,cos,tanh}.approx.f32 %r, " CONSTANTS},
    {"1111", "{mul,div.approx,div.full}.f32 %r, %a, %b; {add,sub}.f32 %r, %r, %c"},
    {"1111", "{mul,div.approx,div.full}.f32 %r, %a, %b; sub.f32 %r, %c, %r"},
    {"1111", "{mul,div.approx,div.full}.ftz.f32 %r, %a, {%b,0f42240000}; add" FTZ ".f32 %r, %r, %c"},
};

static const char *const unrecorded_patterns[][2] = {
    {"l3333", MMA "k32.row.col.f16.{e4m3,e5m2}.{e4m3,e5m2}.f16 <%v0|%v1>, <%w0|%w1|%w2|%w3>, <%w4|%w5>, <%w6|%w7>"},
    {"l333f", MMA "k32.row.col.f32.{e4m3,e5m2}.{e4m3,e5m2}.f32 " FOUR_SUMS ", <%w0|%w1|%w2|%w3>, <%w4|%w5>, " ADDENDS},
    {"l333f", MMA "k16.row.col.f32.e4m3.e5m2.f32 " FOUR_SUMS ", <%w0|%w1>, <%w4>, " ADDENDS},
    {"fff", "{add,sub,mul}." ROUND FTZ ".f32x2"},
    {"ffff", "fma." ROUND FTZ ".f32x2"},
    {"lffff", "neg.f32 %w1, %w1; mov.b64 %a, <{%w0|%w1,%w1|%w0}>; fma.rn.f32x2 %r, %a, %b, %c; mov.b64 <%v0|%v1>, %r"},
    {"lffff", "neg.f32 %w0, %w0; mov.b64 %a, <%w1|%w0>; mov.b64 %b, <%w3|%w3>; fma.rn.f32x2 %r, %a, %b, %c; mov.b64 "
              "<%v0|%v1>, %r"},
    {"1111", "{min,max}" FTZ "{,.NaN}.f32"},
    {"212", "{add,sub}." ROUND SAT ".f32.{f16,bf16}"},
    {"2112", "fma." ROUND SAT ".f32.{f16,bf16}"},
    {"lllll", "ld.global.v8.b32 <{%v0|%v1|_|_|%v2|%v3|_|_,_|%v0|_|%v1|%v2|_|_|%v3,_|_|_|_|_|%v0|%v1|%v2}>, [%in]"},
    {"lllll", "st.global.v8.b32 [%in], <%w7|%w0|%w6|%w1|%w5|%w2|%w4|%w3>; ld.volatile.global.v4.b32 " FOUR_SUMS
              ", [%in+{0,16}]"},
    {"11", "{add,min,max}.{u64,s64} %r, %a, {-7,0x80000000,0x123456789}"},
    {"111", "bfi.b64 %r, %a, %b, {0,32}, {31,32}"},
    {"111", "bfi.b64 %a, %a, %b, 32, 32; mov.b64 %r, %a"},
    {"11p", "selp.b64 %r, %a, {-7,0x80000000}, %b"},
    {"p1", "setp.lt.{u64,s64} %r, %a, {-7,0x7fffffff,0x80000000}"},
    {"ii", "mov.u32 %r, %{{ntid,nctaid}.{x,y,z},dynamic_smem_size}"},
};

// The type that is `back` types from the end of the first opcode.
static struct shape named_shape(const char *text, int back)
{
    for (const char *end = text + strcspn(text, " "), *dot; (dot = memrchr(text, '.', (size_t)(end - text)));
         end = dot) {
        char name[16];
        snprintf(name, sizeof name, "%.*s", (int)(end - dot - 1), dot + 1);
        char *pair = strstr(name, "x2");
        if (pair)
            *pair = 0;
        if (name[0] == 'b' && name[1] != 'f')
            name[0] = 'u';
        for (unsigned type = TYPE_PRED; type < TYPE_COUNT; type++)
            if (!strcmp(name, type_facts[type].ptx_name) && --back == 0)
                return (struct shape){(enum type)type, pair ? 2 : 1};
    }
    return (struct shape){TYPE_U32, 1};
}

static struct shape shape_of(char letter, const char *text)
{
    switch (letter) {
    case 'p': return (struct shape){TYPE_PRED, 1};
    case 'n': return (struct shape){TYPE_NONE, 1};
    case 'i': return (struct shape){TYPE_U32, 1};
    case 'l': return (struct shape){TYPE_U64, 1};
    case 'f': return (struct shape){TYPE_F32, 2};
    case '3': return (struct shape){named_shape(text, 2).type, 64 / type_bits(named_shape(text, 2).type)};
    case 'w': return (struct shape){type_bits(named_shape(text, 1).type) == 16 ? TYPE_U32 : TYPE_U64, 1};
    default: return named_shape(text, letter - '0');
    }
}

static void expand(struct arena *arena, form_list *forms, const char *letters, const char *text)
{
    const char *open = strchr(text, '{');
    if (!open) {
        struct form form = {.text = text, .result = shape_of(*letters, text)};
        while (*++letters)
            form.sources[form.source_count++] = shape_of(*letters, text);
        LIST_ADD(*forms, form);
        return;
    }
    const char *close = open;
    for (int depth = 0; (depth += (*close == '{') - (*close == '}')); close++)
        ;
    int depth = 0;
    for (const char *start = open + 1, *at = start; at <= close; at++) {
        if (at == close || (*at == ',' && !depth)) {
            expand(arena, forms, letters,
                   arena_format(arena, "%.*s%.*s%s", (int)(open - text), text, (int)(at - start), start, close + 1));
            start = at + 1;
        }
        depth += (*at == '{') - (*at == '}');
    }
}

form_list forms_list(struct arena *arena, bool unrecorded)
{
    form_list forms = {0};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        expand(arena, &forms, patterns[i][0], patterns[i][1]);
    size_t recorded = forms.count;
    for (size_t i = 0; i < COUNT_OF(unrecorded_patterns) && unrecorded; i++)
        expand(arena, &forms, unrecorded_patterns[i][0], unrecorded_patterns[i][1]);
    while (recorded < forms.count)
        forms.items[recorded++].unrecorded = true;
    return forms;
}

bool form_is_collective(const struct form *form)
{
    return strstr(form->text, ".sync");
}

const char *form_header(const struct form *form)
{
    return form->unrecorded ? ".version 8.8\n.target sm_120\n.address_size 64\n"
                            : ".version 8.1\n.target sm_90\n.address_size 64\n";
}

// 8-bit values live in 16-bit registers.
static unsigned register_bits(struct shape shape)
{
    return shape.type == TYPE_NONE ? 32 : MAX(16, type_bits(shape.type) * shape.count);
}

static char *load_source(struct arena *arena, struct shape shape, unsigned index)
{
    char name = (char)('a' + index);
    unsigned bits = register_bits(shape);
    if (shape.type == TYPE_PRED)
        return arena_format(arena, ".reg .pred %%%c; ld.global.b32 %%t, [%%in+%u]; setp.ne.u32 %%%c, %%t, 0;\n", name,
                            8 * index, name);
    return arena_format(arena, ".reg .b%u %%%c; ld.global.b%u %%%c, [%%in+%u];\n", bits, name, bits, name, 8 * index);
}

// The result is what the atomic leaves in a word that held %a.
static char *atomic_statements(struct arena *arena, const struct form *form)
{
    bool shared = strstr(form->text, "shared");
    const char *space = shared ? "shared" : "global", *word = shared ? "%u" : "%out";
    unsigned bits = register_bits(form->result);
    return arena_format(
        arena,
        ".shared .b64 words[%d]; mov.u32 %%u, words; mov.u32 %%t, %%tid.x; mad.lo.u32 %%u, %%t, 8, %%u;\n"
        "st.%s.b%u [%s], %%a; %s %%r, [%s], %s; ld.volatile.%s.b%u %%r, [%s]",
        FORM_THREADS, space, bits, word, form->text, word, form->source_count == 3 ? "%b, %c" : "%b", space, bits,
        word);
}

// Each thread also leaves a row of its words in shared memory, and %u is the address of some thread's.
static char *matrix_statements(struct arena *arena, const struct form *form)
{
    char *statement = arena_text(arena, form->text);
    for (char *at = statement; (at = strpbrk(at, "<|>")); at++)
        *at = *at == '<' ? '{' : *at == '>' ? '}' : ',';
    return arena_format(
        arena,
        ".reg .b32 %%w<8>, %%v<4>; .shared .align 16 .b32 rows[%d];\n"
        "mov.b64 {%%w0, %%w1}, %%a; mov.b64 {%%w2, %%w3}, %%b; mov.b64 {%%w4, %%w5}, %%c; mov.b64 {%%w6, %%w7}, %%d;\n"
        "mov.u32 %%v1, 0; mov.u32 %%v2, 0; mov.u32 %%v3, 0; mov.u32 %%u, rows; mov.u32 %%t, %%tid.x;\n"
        "mad.lo.u32 %%t, %%t, 16, %%u; st.shared.v4.b32 [%%t], {%%w0, %%w1, %%w2, %%w3}; bar.sync 0;\n"
        "and.b32 %%t, %%w4, %d; mad.lo.u32 %%u, %%t, 16, %%u;\n"
        "%s;\nmov.b64 %%r, {%%v0, %%v1}; mad.lo.u32 %%s, %%v2, 3, %%v3",
        4 * FORM_THREADS, FORM_THREADS - 1, statement);
}

char *form_kernel(struct arena *arena, const struct form *form, const char *name)
{
    const char *loads = "", *statement = form->text;
    for (unsigned i = 0; i < form->source_count; i++)
        loads = arena_format(arena, "%s%s", loads, load_source(arena, form->sources[i], i));
    if (!strncmp(statement, "atom", 4))
        statement = atomic_statements(arena, form);
    else if (strchr(statement, '<'))
        statement = matrix_statements(arena, form);
    else if (!strchr(statement, ' '))
        statement = arena_format(arena, "%s %.*s", statement, (int)(2 + 4 * form->source_count), "%r, %a, %b, %c, %d");
    unsigned bits = register_bits(form->result);
    bool predicate = form->result.type == TYPE_PRED;
    return arena_format(arena,
                        ".visible .entry %s(.param .u64 sources, .param .u64 results)\n{\n"
                        ".reg .b64 %%in, %%out; .reg .b32 %%s, %%t, %%u; .reg .pred %%q; .reg .%s %%r;\n"
                        "ld.param.u64 %%in, [sources]; ld.param.u64 %%out, [results];\n"
                        "mov.u32 %%s, %%ctaid.x; mov.u32 %%u, %%ntid.x; mov.u32 %%t, %%tid.x;\n"
                        "mad.lo.u32 %%t, %%s, %%u, %%t; mov.u32 %%s, 0;\n"
                        "mad.wide.u32 %%in, %%t, %d, %%in; mad.wide.u32 %%out, %%t, %d, %%out;\n"
                        "%s%s;\n%s%s\nst.global.b32 [%%out+8], %%s;\nret;\n}\n",
                        name, predicate ? "pred" : arena_format(arena, "b%u", bits), 8 * CASE_SOURCES, 8 * CASE_RESULTS,
                        loads, statement, strstr(statement, "%q") ? "selp.u32 %s, 1, 0, %q; " : "",
                        predicate ? "selp.u32 %t, 1, 0, %r; st.global.b32 [%out], %t;"
                                  : arena_format(arena, "st.global.b%u [%%out], %%r;", bits));
}
