/* Array files, in the forms that NumPy, PyTorch, pandas and spreadsheets write. */
#ifndef QIPF_CLI_ARRAY_H
#define QIPF_CLI_ARRAY_H

#include "qipf.h"

/* A whole file: mapped if it is a regular one, read if it is a pipe. */
typedef struct {
    char *bytes;
    size_t size;
    bool mapped;
} file_bytes;

qipf_status file_bytes_open(const char *path, file_bytes *file, qipf_error *error);
void file_bytes_close(file_bytes *file);

/* Splits `FILE:NAME`, unless a file has that whole name. The caller frees the path. */
char *split_file_name(const char *argument, const char **selection);

/* Puts "`subject`: " before the message if `status` is a failure. Returns `status`. */
qipf_status blame(qipf_status status, const char *subject, qipf_error *error);

typedef struct {
    char **items;
    size_t count;
    size_t capacity;
} word_list;

bool word_list_add(word_list *list, const char *word, size_t length);
/* NaN becomes "". */
bool word_list_add_number(word_list *words, double value);
/* Adds each part of a comma-separated list. */
bool word_list_split(word_list *list, const char *text);
qipf_names word_list_names(const word_list *list);
void word_list_free(word_list *list);

/* Shell patterns, in either case, ended by NULL. */
bool matches_any(const char *text, const char *const *patterns);

enum { NAMES_SHOWN = 8, NAME_LIST_BYTES = NAMES_SHOWN * 42 + 32 };
/* The first few, for a message. */
const char *list_names(qipf_names names, char text[NAME_LIST_BYTES]);

/* How the message begins when a selection names something that the file lacks. */
#define NO_SUCH_NAME "nothing in it is named"

typedef enum { TEXT_REFUSED, TEXT_ALLOWED, TEXT_PREFERRED } text_policy;

typedef struct {
    const char *selection;    /* comma-separated names or patterns of tensors or columns */
    const char *first_choice; /* with no selection: the tensor of this name */
    qipf_names stored_names;  /* failing that: these tensors or columns, if it has them all */
    const char *role;         /* failing that: the tensor of this name */
    const char *usual_name;   /* failing that: the tensor or the column of this name */
    const char *label_names;  /* failing that: every column but an index, "label" and these */
    size_t expected_rows;     /* settles whether a doubtful line is data; 0 if unknown */
    text_policy text;
    bool whole_lines;      /* a text file has one column, whatever its lines hold */
    bool keys_are_indices; /* a JSON object's values go in the order of keys "0", "1" … */
    /* Told of each guess that the file left open. May be NULL. */
    void (*warn)(const char *subject, const char *text);
    const char *subject;
} array_request;

/* Numbers in `matrix`, or one column of text in `words`, in which case `matrix.data` is NULL. */
typedef struct {
    qipf_matrix matrix;
    word_list words;
    bool flat; /* the file had one axis, which is read as a column but may mean a row */
    void *storage;
    file_bytes file;
} array;

/* Knows the format by its content. The result may borrow `bytes`. */
qipf_status array_parse(const void *bytes, size_t size, const array_request *request, array *out,
                        qipf_error *error);
/* `argument` is FILE or FILE:NAME, and "-" is standard input. Messages name the file. */
qipf_status array_read(const char *argument, array_request request, array *out, qipf_error *error);
void array_free(array *values);

/* Replaces numbers by their text, as one column. NaN becomes "". */
bool array_to_words(array *values);
/* Turns a single row into a column. */
void array_stand_up(array *values);

#endif
