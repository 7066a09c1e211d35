/* Prints loads, stores and index tests. How an address moves with the lane picks the form: one element
 * for all lanes, a contiguous run, a short stride, or an element at a time. */
#include "codegen/printer.h"

static Sym at_first_lane(Sym index)
{
    Sym by_slot[AXIS_SLOTS] = {[LANE_SLOT] = sym_const(0)};
    return sym_substitute(index, by_slot);
}

static bool varies(Sym index)
{
    return sym_axes(index) & AXIS_BIT(LANE_SLOT);
}

static bool is_run(Sym index)
{
    return sym_stride(index, LANE_SLOT) == sym_const(1);
}

/* How far the index moves from lane to lane, if whole vectors can be read and thinned at that rate; else 0.
 */
static int short_stride(const Printer *printer, Sym index)
{
    Sym stride = sym_stride(index, LANE_SLOT);
    for (int step = 1; step <= (source_is_cuda(printer->source) ? 1 : 4); step++)
        if (stride == sym_const(step))
            return step;
    return 0;
}

/* The tests that a lane must pass, as whole conditions and, where they allow it, as a range of lanes. */
typedef struct {
    Text uniform, varying; /* each condition begins with " && " */
    Sym first, end;
    bool is_range;
} Tests;

static Tests tests_start(Printer *printer)
{
    return (Tests){{printer->arena}, {printer->arena}, .is_range = true};
}

static void tests_add(Printer *printer, Tests *tests, Sym index, Sym extent)
{
    Text *text = varies(index) ? &tests->varying : &tests->uniform;
    const char *printed = print_index(printer, index);
    if (sym_bounds(index).low < 0)
        text_add(text, " && %s >= 0", printed);
    if (!sym_proves_at_most(sym_offset(index, 1), extent))
        text_add(text, " && %s < %s", printed, print_index(printer, extent));
    if (!varies(index))
        return;
    int stride = short_stride(printer, index);
    tests->is_range &= stride > 0;
    Sym start = at_first_lane(index), step = sym_const(MAX(stride, 1));
    Sym first = sym_ceil_div(sym_scale(start, -1), step), end = sym_ceil_div(sym_sub(extent, start), step);
    tests->first = tests->first ? sym_max(tests->first, first) : first;
    tests->end = tests->end ? sym_min(tests->end, end) : end;
}

static const char *condition(Printer *printer, const char *conjuncts, const char *more)
{
    const char *all = arena_printf(printer->arena, "%s%s", conjuncts, more);
    return *all ? all + sizeof " && " - 1 : "1";
}

/* `value` if the uniform tests pass, else 0. */
static const char *if_uniform(Printer *printer, const Tests *tests, const char *value)
{
    if (!tests->uniform.length)
        return value;
    return arena_printf(printer->arena, "%s ? %s : 0", condition(printer, tests->uniform.data, ""), value);
}

/* Prints a statement for each lane in use. On CUDA a run-time lane would put the vector in local memory. */
static void each_lane(Printer *printer, const char *conjuncts, const char *statement)
{
    const char *in_use = "";
    if (source_is_cuda(printer->source)) {
        text_line(printer->out, "UNROLLED(lane, %d)", printer->lanes);
        in_use = printer->count ? arena_printf(printer->arena, " && lane < %s", printer->count) : "";
    } else {
        text_line(printer->out, "for (int lane = 0; lane < %s; lane++)", lane_count(printer));
    }
    if (*conjuncts || *in_use)
        text_line(printer->out, "    if (%s) %s;", condition(printer, in_use, conjuncts), statement);
    else
        text_line(printer->out, "    %s;", statement);
}

/* A vector of zeros, but for `value` in the lanes that pass the tests. */
static const char *lane_by_lane(Printer *printer, DType dtype, const Tests *tests, const char *value)
{
    const char *name = printer_fresh_name(printer, "t");
    text_line(printer->out, "%s %s = splat_%s%s(0);", vector_type(printer, dtype), name, class_name(dtype),
              width_suffix(printer));
    each_lane(
        printer,
        arena_printf(printer->arena, "%s%s", text_string(&tests->uniform), text_string(&tests->varying)),
        arena_printf(printer->arena, "%s[lane] = %s", name, value));
    return name;
}

static Sym address_of(const Expr *load)
{
    return stage_address(load->stage, load->syms.items);
}

static const char *pointer_to(Printer *printer, const Stage *stage, Sym address, bool written)
{
    int place = source_pointer(printer->source, stage, written, NULL);
    const char *base = printer->source->pointers.items[place].name;
    if (sym_is(address, 0))
        return arena_printf(printer->arena, "args->%s", base);
    return arena_printf(printer->arena, "args->%s + (%s)", base, print_index(printer, address));
}

const char *print_pointer(Printer *printer, const Expr *load, bool written)
{
    return pointer_to(printer, load->stage, at_first_lane(address_of(load)), written);
}

static const char *alignment_word(const Printer *printer, const Expr *load)
{
    int bytes = dtype_bytes(load->dtype);
    int64_t elements = MIN(printer->lanes, 16 / bytes);
    bool aligned = sym_divisor(at_first_lane(address_of(load))) % elements == 0;
    return aligned && source_is_cuda(printer->source) ? "_aligned" : "";
}

static const char *print_run(Printer *printer, const Expr *load, const Tests *tests)
{
    const char *pointer = print_pointer(printer, load, false), *type = storage_name(load->dtype);
    if (!tests->first)
        return arena_printf(printer->arena, "load%s_%s%s(%s, %s)", alignment_word(printer, load), type,
                            width_suffix(printer), pointer, if_uniform(printer, tests, lane_count(printer)));
    const char *end = arena_printf(printer->arena, "min_idx(%s, %s)", print_index(printer, tests->end),
                                   lane_count(printer));
    return arena_printf(printer->arena, "load_between_%s%s(%s, %s, %s)", type, width_suffix(printer), pointer,
                        print_index(printer, tests->first), if_uniform(printer, tests, end));
}

static const char *print_strided(Printer *printer, const Expr *load, const Tests *tests, int stride)
{
    const char *first = "0", *end = lane_count(printer);
    if (tests->first) {
        first = print_index(printer, tests->first);
        end = arena_printf(printer->arena, "min_idx(%s, %s)", print_index(printer, tests->end), end);
    }
    return arena_printf(printer->arena, "load_strided_%s(%s, %d, %s, %s)", storage_name(load->dtype),
                        print_pointer(printer, load, false), stride, first, if_uniform(printer, tests, end));
}

/* A test whose bounds fall between blocks has one answer for all lanes: that of the first. */
static Sym tested_index(const Printer *printer, Sym index, Sym extent)
{
    Sym first = at_first_lane(index);
    bool whole = is_run(index) && sym_divisor(first) % printer->lanes == 0 &&
                 sym_divisor(extent) % printer->lanes == 0;
    return whole ? first : index;
}

const char *print_load(Printer *printer, const Expr *load)
{
    Tests tests = tests_start(printer);
    for (int i = 0; i < load->syms.count; i++) {
        Sym extent = load->stage->type.sizes[i];
        if (load->guarded >> i & 1)
            tests_add(printer, &tests, tested_index(printer, load->syms.items[i], extent), extent);
    }
    Sym address = address_of(load);
    if (is_run(address) && tests.is_range)
        return print_run(printer, load, &tests);
    if (short_stride(printer, address) && tests.is_range && dtype_arithmetic(load->dtype) == HONE_F32)
        return print_strided(printer, load, &tests, short_stride(printer, address));
    const char *element = arena_printf(printer->arena, "read_%s(%s)", storage_name(load->dtype),
                                       pointer_to(printer, load->stage, address, false));
    if (varies(address) || tests.first)
        return lane_by_lane(printer, load->dtype, &tests, element);
    return arena_printf(printer->arena, "splat_%s%s(%s)", class_name(load->dtype), width_suffix(printer),
                        if_uniform(printer, &tests, element));
}

const char *print_index_vector(Printer *printer, const Expr *x)
{
    Sym index = x->syms.items[0];
    Tests tests = tests_start(printer);
    if (x->kind == EXPR_INDEX && varies(index))
        return lane_by_lane(printer, x->dtype, &tests, print_index(printer, index));
    if (x->kind == EXPR_INDEX)
        return arena_printf(printer->arena, "splat_i64%s(%s)", width_suffix(printer),
                            print_index(printer, index));
    tests_add(printer, &tests, tested_index(printer, index, x->syms.items[1]), x->syms.items[1]);
    if (!tests.first)
        return arena_printf(printer->arena, "splat_b8%s(%s)", width_suffix(printer),
                            condition(printer, text_string(&tests.uniform), ""));
    if (!tests.is_range)
        return lane_by_lane(printer, x->dtype, &tests, "-1");
    return arena_printf(printer->arena, "lanes_between%s(%s, %s)", width_suffix(printer),
                        print_index(printer, tests.first), print_index(printer, tests.end));
}

bool print_lane_conditions(Printer *printer, const Expr *inside, const char *conditions[2])
{
    Sym extent = inside->syms.items[1], index = tested_index(printer, inside->syms.items[0], extent);
    if (varies(index) && !is_run(index))
        return false;
    Sym first = at_first_lane(index), last = sym_offset(first, varies(index) ? printer->lanes - 1 : 0);
    const char *low = print_index(printer, first), *high = print_index(printer, last),
               *end = print_index(printer, extent);
    conditions[0] = arena_printf(printer->arena, "%s < %s", low, end);
    conditions[1] = arena_printf(printer->arena, "%s >= %s", high, end);
    if (sym_bounds(first).low < 0)
        conditions[1] = arena_printf(printer->arena, "%s < 0 || %s", low, conditions[1]);
    return true;
}

void print_store(Printer *printer, const Expr *place, const Expr *value)
{
    const char *vector = print_unrounded(printer, value), *type = storage_name(place->dtype);
    Sym address = address_of(place);
    if (is_run(address) && printer->streams && !printer->count &&
        stage_bytes(place->stage) >= LEAST_STREAMED_BYTES) {
        text_line(printer->out, "stream_%s(%s, %s);", type, print_pointer(printer, place, true), vector);
        return;
    }
    if (is_run(address)) {
        text_line(printer->out, "store%s_%s(%s, %s, %s);", alignment_word(printer, place), type,
                  print_pointer(printer, place, true), vector, lane_count(printer));
        return;
    }
    const char *statement = arena_printf(printer->arena, "write_%s(%s, %s[%s])", type,
                                         pointer_to(printer, place->stage, address, true), vector,
                                         varies(address) ? "lane" : "0");
    if (varies(address))
        each_lane(printer, "", statement);
    else
        text_line(printer->out, "%s;", statement);
}
