/* Converts between a Record and an HDF5 file, in which each table is a compound dataset.
 *
 * HDF5 never touches the disk here, because a file that it updates in place does not survive a
 * crash: it works on an image in memory. Text has a fixed width, that of the column's longest value,
 * because checksums do not cover variable-length data. */
#include "store/file.h"

#include <hdf5.h>
#include <inttypes.h>

static const char VERSION_ATTRIBUTE[] = "hone_format";
enum { CHUNK_BYTES = 1 << 20, MAX_TABLE_BYTES = 1 << 30 };

typedef hid_t Handle;

static void release(Handle handle)
{
    H5Idec_ref(handle);
}
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Handle, release, H5I_INVALID_HID)

/* While one is in scope, HDF5 returns its errors without printing them. */
typedef struct {
    H5E_auto2_t printer;
    void *data;
} Silence;

static Silence silence_begin(void)
{
    Silence silence = {0};
    H5dont_atexit(); /* its handler would close files that the host program still uses */
    H5Eget_auto2(H5E_DEFAULT, &silence.printer, &silence.data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return silence;
}

static void silence_end(Silence *silence)
{
    H5Eset_auto2(H5E_DEFAULT, silence->printer, silence->data);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Silence, silence_end)

const char *run_file_library(void)
{
    return H5_VERSION;
}

/* ---- Packed rows: a table's columns side by side, each of a given width ---- */

static Handle column_type(ColumnType type, size_t width)
{
    if (type != COLUMN_TEXT)
        return H5Tcopy(type == COLUMN_INTEGER ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE);
    Handle text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, width);
    H5Tset_cset(text, H5T_CSET_UTF8);
    return text;
}

static Handle packed_type(const Schema *schema, const size_t *widths)
{
    Handle row = H5Tcreate(H5T_COMPOUND, widths[0]);
    size_t offset = 0;
    for (int i = 0; i < schema->column_count; offset += widths[i++]) {
        g_auto(Handle) member = column_type(schema->columns[i].type, widths[i]);
        H5Tset_size(row, offset + widths[i]);
        H5Tinsert(row, schema->columns[i].name, offset, member);
    }
    return row;
}

/* ---- Writing ---- */

/* The bytes of one value: the text with its terminator, or the number. */
static const void *value_of(const Schema *schema, const char *rows, int row, int column, size_t *size)
{
    const void *field = rows + (size_t)row * schema->row_size + schema->columns[column].offset;
    bool text = schema->columns[column].type == COLUMN_TEXT;
    *size = text ? strlen(*(const char *const *)field) + 1 : sizeof(int64_t);
    return text ? *(const char *const *)field : field;
}

static size_t *widest_values(const Schema *schema, const char *rows, int count)
{
    size_t *widths = g_new0(size_t, schema->column_count);
    for (int column = 0; column < schema->column_count; column++) {
        widths[column] = sizeof(int64_t);
        for (int row = 0; row < count; row++) {
            size_t size;
            value_of(schema, rows, row, column, &size);
            widths[column] = MAX(widths[column], size);
        }
    }
    return widths;
}

static void pack(const Schema *schema, const char *rows, int count, const size_t *widths, char *packed)
{
    for (int row = 0; row < count; row++)
        for (int column = 0; column < schema->column_count; packed += widths[column++]) {
            size_t size;
            const void *value = value_of(schema, rows, row, column, &size);
            memcpy(packed, value, size);
        }
}

static Handle table_properties(hsize_t count, size_t row_bytes)
{
    Handle properties = H5Pcreate(H5P_DATASET_CREATE);
    /* This selects the newer form of object header, which has a checksum of its own. */
    H5Pset_attr_creation_order(properties, H5P_CRT_ORDER_TRACKED);
    if (count > 0) {
        hsize_t chunk = CLAMP(CHUNK_BYTES / row_bytes, 1, count);
        H5Pset_chunk(properties, 1, &chunk);
        H5Pset_deflate(properties, 4);
        H5Pset_fletcher32(properties);
    }
    return properties;
}

static bool write_table(Handle file, const Record *record, Table table)
{
    const Schema *schema = record_schema(table);
    int count;
    const char *rows = record_rows(record, table, &count);
    g_autofree size_t *widths = widest_values(schema, rows, count);
    g_auto(Handle) type = packed_type(schema, widths);
    g_auto(Handle) space = H5Screate_simple(1, &(hsize_t){count}, NULL);
    g_auto(Handle) properties = table_properties(count, H5Tget_size(type));
    g_auto(Handle) dataset =
        H5Dcreate2(file, schema->name, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    if (dataset < 0 || count == 0)
        return dataset >= 0;
    g_autofree char *packed = g_try_malloc0_n(count, H5Tget_size(type));
    if (!packed)
        return false;
    pack(schema, rows, count, widths, packed);
    return H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, packed) >= 0;
}

static bool write_version(Handle file)
{
    g_auto(Handle) scalar = H5Screate(H5S_SCALAR);
    g_auto(Handle) attribute =
        H5Acreate2(file, VERSION_ATTRIBUTE, H5T_STD_I64LE, scalar, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, H5T_NATIVE_INT64, &(int64_t){STORE_FORMAT}) >= 0;
}

static Handle access_in_memory(void)
{
    Handle access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(access, CHUNK_BYTES / 16, false);
    return access;
}

/* HDF5 looks for a file of an image's name on the disk. None can lie under /dev/null. */
static const char IMAGE_NAME[] = "/dev/null/hone";

static char *build_image(const Record *record, ssize_t *size)
{
    g_auto(Silence) silence G_GNUC_UNUSED = silence_begin();
    g_auto(Handle) access = access_in_memory();
    g_auto(Handle) file = H5Fcreate(IMAGE_NAME, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    bool written = write_version(file);
    for (Table table = 0; written && table < TABLE_COUNT; table++)
        written = write_table(file, record, table);
    *size = written && H5Fflush(file, H5F_SCOPE_LOCAL) >= 0 ? H5Fget_file_image(file, NULL, 0) : -1;
    g_autofree char *image = *size > 0 ? g_try_malloc(*size) : NULL;
    return image && H5Fget_file_image(file, image, *size) == *size ? g_steal_pointer(&image) : NULL;
}

bool run_file_write(const Record *record, const char *path, hone_error *error)
{
    ssize_t size;
    g_autofree char *image = build_image(record, &size);
    if (!image)
        return refuse(error, "cannot write %s: HDF5 could not build the file in memory", path);
    /* These flags mean: write a temporary file, fsync it, rename it, and fsync the folder. */
    GFileSetContentsFlags flags = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    g_autoptr(GError) cause = NULL;
    return g_file_set_contents_full(path, image, size, flags, 0666, &cause) ||
           refuse(error, "cannot write %s: %s", path, cause->message);
}

/* ---- Reading ---- */

/* The widths that hold each column as the file has it, or NULL if the file lacks one. */
static size_t *stored_widths(const Schema *schema, Handle stored)
{
    g_autofree size_t *widths = g_new0(size_t, schema->column_count);
    for (int i = 0; i < schema->column_count; i++) {
        int index = H5Tget_member_index(stored, schema->columns[i].name);
        if (index < 0)
            return NULL;
        g_auto(Handle) member = H5Tget_member_type(stored, (unsigned)index);
        widths[i] = schema->columns[i].type == COLUMN_TEXT ? H5Tget_size(member) + 1 : sizeof(int64_t);
    }
    return g_steal_pointer(&widths);
}

static void unpack(Record *record, Table table, char *packed, hssize_t count, const size_t *widths)
{
    const Schema *schema = record_schema(table);
    g_autofree char *row = g_malloc0(schema->row_size);
    for (hssize_t i = 0; i < count; i++) {
        for (int column = 0; column < schema->column_count; packed += widths[column++]) {
            char *field = row + schema->columns[column].offset;
            if (schema->columns[column].type == COLUMN_TEXT) {
                packed[widths[column] - 1] = '\0';
                memcpy(field, &packed, sizeof packed);
            } else {
                memcpy(field, packed, sizeof(int64_t));
            }
        }
        record_add(record, table, row);
    }
}

/* No checksum covers the index of a table's chunks. HDF5 reads a chunk that it has lost as zeros, and
 * skips whichever filters it says to. */
static bool chunks_are_whole(Handle dataset, hsize_t count)
{
    g_auto(Handle) properties = H5Dget_create_plist(dataset);
    hsize_t chunk = count;
    bool chunked = H5Pget_chunk(properties, 1, &chunk) == 1 && chunk > 0;
    for (hsize_t first = 0; chunked && first < count; first += chunk) {
        hsize_t bytes = 0;
        unsigned skipped_filters = 0;
        if (H5Dget_chunk_storage_size(dataset, &first, &bytes) < 0 || bytes == 0 ||
            H5Dget_chunk_info_by_coord(dataset, &first, &skipped_filters, NULL, NULL) < 0 || skipped_filters)
            return false;
    }
    return true;
}

static bool read_table(Handle file, Record *record, Table table)
{
    const Schema *schema = record_schema(table);
    g_auto(Handle) dataset = H5Dopen2(file, schema->name, H5P_DEFAULT);
    g_auto(Handle) stored = H5Dget_type(dataset);
    g_auto(Handle) space = H5Dget_space(dataset);
    g_autofree size_t *widths = stored_widths(schema, stored);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    if (!widths || count <= 0)
        return widths && count == 0;
    g_auto(Handle) type = packed_type(schema, widths);
    size_t row_bytes = H5Tget_size(type);
    if (row_bytes == 0 || (size_t)count > MAX_TABLE_BYTES / row_bytes || !chunks_are_whole(dataset, count))
        return false;
    g_autofree char *packed = g_try_malloc0_n(count, row_bytes);
    if (!packed || H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, packed) < 0)
        return false;
    unpack(record, table, packed, count, widths);
    return true;
}

/* Returns 0 if the file has none. */
static int64_t read_version(Handle file)
{
    int64_t version = 0;
    g_auto(Handle) attribute = H5Aopen(file, VERSION_ATTRIBUTE, H5P_DEFAULT);
    g_auto(Handle) space = H5Aget_space(attribute);
    bool read =
        H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, H5T_NATIVE_INT64, &version) >= 0;
    return read ? version : 0;
}

static bool read_image(Record *record, char *image, size_t size, hone_error *error)
{
    g_auto(Silence) silence G_GNUC_UNUSED = silence_begin();
    g_auto(Handle) access = access_in_memory();
    H5Pset_file_image(access, image, size);
    g_auto(Handle) file = H5Fopen(IMAGE_NAME, H5F_ACC_RDONLY, access);
    if (file < 0)
        return refuse(error, "is damaged: it is cut off, or is not an HDF5 file");
    int64_t version = read_version(file);
    if (version < 1)
        return refuse(error, "is damaged, or is not one of Hone's runs: it has no format version");
    if (version > STORE_FORMAT)
        return refuse(error, "has format %" PRId64 ", which is newer than the format %d that Hone %s reads",
                      version, STORE_FORMAT, hone_version());
    for (Table table = 0; table < TABLE_COUNT; table++)
        if (!read_table(file, record, table))
            return refuse(error, "is damaged: its table '%s' cannot be read", record_schema(table)->name);
    return record_is_consistent(record) || refuse(error, "is damaged: its tables do not agree");
}

Record *run_file_read(const char *path, hone_error *error)
{
    g_autofree char *image = NULL;
    size_t size;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Record) record = record_create();
    bool read = g_file_get_contents(path, &image, &size, &cause)
                    ? read_image(record, image, size, error)
                    : refuse(error, "cannot be read: %s", cause->message);
    return read ? g_steal_pointer(&record) : NULL;
}
