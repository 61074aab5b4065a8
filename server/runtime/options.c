#include "options.h"

#include "link.h"
#include "resources.h"

#include "common/options.h"
#include "error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define A_YEAR 31536000
#define TERABYTE 1099511627776.0

enum { HELP_COLUMN = 33, DEFAULT_MEMORY = 256 << 20 };

/* The first choice is "", which no value can spell, since these have no "auto". */
static const char *const log_formats[] = {"", "text", "json", NULL};
static const char *const row_choices[] = {"", "flagged", "all", NULL};

/* Elsewhere an empty value means the default. Here the default is no protection, and an empty value
 * is most often a slip, such as `--token-file "$UNSET"`. */
static qipf_status refuse_empty_guards(const options *parsed, char **arguments, qipf_error *error) {
    const struct {
        const char *flag;
        const char *variable;
        const char *path;
    } guards[] = {{"--token-file", "QIPFD_TOKEN_FILE", parsed->token_file},
                  {"--tls-cert", "QIPFD_TLS_CERT", parsed->tls_cert},
                  {"--tls-key", "QIPFD_TLS_KEY", parsed->tls_key}};
    for (size_t i = 0; i < sizeof guards / sizeof *guards; i++) {
        const char *given = getenv(guards[i].variable) ? guards[i].variable : NULL;
        for (char **argument = arguments; *argument; argument++) {
            bool names_it = strncmp(*argument, guards[i].flag, strlen(guards[i].flag)) == 0;
            given = names_it ? guards[i].flag : given;
        }
        if (given && !guards[i].path) {
            return QIPF_FAIL(error, QIPF_BAD_USAGE,
                             "%s is empty; give it a file, or leave it out to serve without one",
                             given);
        }
    }
    return QIPF_OK;
}

static qipf_status complete(options *parsed, qipf_error *error) {
    const char *problem = NULL;
    if (!parsed->models) {
        problem = "--models DIR is required";
    } else if (!parsed->tls_cert != !parsed->tls_key) {
        problem = "--tls-cert and --tls-key go together";
    } else if (!parsed->proxy_listen != !parsed->upstream) {
        problem = "--proxy-listen and --upstream go together";
    } else if (parsed->record_models && !parsed->record) {
        problem = "--record-models needs --record DIR";
    } else if (parsed->review_url) {
        problem = link_problem(parsed->review_url);
    }
    if (problem) {
        return QIPF_FAIL(error, QIPF_BAD_USAGE, "%s", problem);
    }
    if (!parsed->workers) {
        parsed->workers = resources_cpus("");
    }
    if (!parsed->max_memory) {
        size_t half = resources_memory("") / 2;
        parsed->max_memory = half < DEFAULT_MEMORY ? half : DEFAULT_MEMORY;
    }
    return QIPF_OK;
}

static void print_help(const option *flags) {
    puts("Usage: qipfd --models DIR [FLAG VALUE]...\n\n"
         "Scores how far to trust each prediction, with the models that `qipf fit` makes.\n");
    print_options(flags, HELP_COLUMN);
    fputs("  --help, --version\n\n"
          "Each flag is also a variable: --max-rows is QIPFD_MAX_ROWS. Models reload when their\n"
          "files change, and on SIGHUP. SIGTERM answers the requests in flight, then exits.\n\n"
          "Example:\n"
          "  qipfd --models models &\n"
          "  curl -d '{\"outputs\": [[2.1, -0.3, 0.4]]}' 127.0.0.1:8470/v1/models/NAME/score\n",
          stdout);
}

qipf_status options_parse(char **arguments, options *set, qipf_error *error) {
    *set = (options){0};
    int log_format = 0;
    int logged_rows = 0;
    bool help = false;
    bool version = false;
    const option flags[] = {
        {OPTION_LAST_TEXT, "--models", "DIR", &set->models, .help = "Serve DIR/NAME.qipf as NAME"},
        {OPTION_LAST_TEXT, "--listen", "ADDRESS", &set->listen, "HOST:PORT or unix:PATH",
         .fallback = "127.0.0.1:8470"},
        {OPTION_LAST_TEXT, "--grpc-listen", "ADDRESS", &set->grpc_listen,
         .help = "Also serve Open Inference over gRPC"},
        {OPTION_LAST_TEXT, "--proxy-listen", "ADDRESS", &set->proxy_listen,
         .help = "Pass requests on from here, and score the replies"},
        {OPTION_LAST_TEXT, "--upstream", "URL", &set->upstream,
         .help = "The server that they go to"},
        {OPTION_NON_NEGATIVE, "--upstream-timeout", "SECONDS", &set->upstream_timeout,
         "How long it may be silent", .fallback = "300", .least = 0.01, .most = A_YEAR},
        {OPTION_COUNT, "--workers", "N", &set->workers, "Scoring threads (one per allowed CPU)",
         .least = 1, .most = 1024},
        {OPTION_NON_NEGATIVE, "--rescan", "SECONDS", &set->rescan, "Also poll DIR; 0 is never",
         .fallback = "0", .most = 86400},
        {OPTION_CHOICE, "--log-format", NULL, &log_format, "On standard error",
         .choices = log_formats, .fallback = "text"},
        {OPTION_LAST_TEXT, "--token-file", "FILE", &set->token_file,
         .help = "Require this bearer token"},
        {OPTION_LAST_TEXT, "--tls-cert", "FILE", &set->tls_cert,
         .help = "Serve HTTPS with this PEM chain"},
        {OPTION_LAST_TEXT, "--tls-key", "FILE", &set->tls_key, .help = "Its PEM key"},
        {OPTION_BYTES, "--max-body", "SIZE", &set->max_body, "Of one request", .fallback = "32M",
         .least = 1, .most = TERABYTE},
        {OPTION_COUNT, "--max-rows", "N", &set->max_rows, "In one request", .fallback = "100000",
         .least = 1, .most = 1e9},
        {OPTION_COUNT, "--max-tokens", "N", &set->max_tokens, "In one request, without padding",
         .fallback = "250000", .least = 1, .most = 1e9},
        {OPTION_COUNT, "--max-depth", "N", &set->max_depth, "Levels of JSON nesting",
         .fallback = "32", .least = 1, .most = 1000},
        {OPTION_BYTES, "--max-memory", "SIZE", &set->max_memory,
         "For all requests (256M, or half the cgroup's if less)", .least = 1 << 20,
         .most = TERABYTE},
        {OPTION_COUNT, "--max-queue", "N", &set->max_queue, "Requests waiting for a worker",
         .fallback = "1024", .least = 1, .most = 1e9},
        {OPTION_COUNT, "--max-connections", "N", &set->max_connections, "Open at once",
         .fallback = "2048", .least = 1, .most = 1e6},
        {OPTION_COUNT, "--max-streams", "N", &set->max_streams, "Signal streams",
         .fallback = "1024", .least = 1, .most = 1e9},
        {OPTION_BYTES, "--max-stream-memory", "SIZE", &set->max_stream_memory, "For all streams",
         .fallback = "64M", .least = 1, .most = TERABYTE},
        {OPTION_NON_NEGATIVE, "--timeout", "SECONDS", &set->timeout,
         "To send a body, wait for a worker or read a reply", .fallback = "30", .least = 0.01,
         .most = A_YEAR},
        {OPTION_NON_NEGATIVE, "--idle-timeout", "SECONDS", &set->idle_timeout,
         "To send the next request's headers", .fallback = "120", .least = 0.01, .most = A_YEAR},
        {OPTION_NON_NEGATIVE, "--stream-timeout", "SECONDS", &set->stream_timeout,
         "Forget a stream that is idle this long", .fallback = "3600", .least = 0.01,
         .most = A_YEAR},
        {OPTION_NON_NEGATIVE, "--proxy-deadline", "SECONDS", &set->proxy_deadline,
         "The longest a proxied reply waits for its scores", .fallback = "0.25", .least = 0.001,
         .most = A_YEAR},
        {OPTION_NON_NEGATIVE, "--shutdown-timeout", "SECONDS", &set->shutdown_timeout,
         "To finish requests after SIGTERM", .fallback = "20", .most = A_YEAR},
        {OPTION_LAST_TEXT, "--record", "DIR", &set->record,
         .help = "Keep rows for `qipf fit --recorded`"},
        {OPTION_LAST_TEXT, "--record-models", "A,B", &set->record_models,
         .help = "Also record these names that have no file yet"},
        {OPTION_NON_NEGATIVE, "--record-sample", "SHARE", &set->record_sample,
         "Of requests to record", .fallback = "1", .most = 1},
        {OPTION_NON_NEGATIVE, "--audit-rate", "SHARE", &set->audit_rate,
         "Of unflagged rows to review too", .fallback = "0", .most = 1},
        {OPTION_BYTES, "--record-limit", "SIZE", &set->record_limit,
         "Delete the oldest rows past this", .fallback = "1G", .least = 1024,
         .most = 1024 * TERABYTE},
        {OPTION_LAST_TEXT, "--results-log", "FILE", &set->results_log,
         .help = "Append results as JSON lines"},
        {OPTION_CHOICE, "--results-log-rows", NULL, &logged_rows, "Which rows it gets",
         .choices = row_choices, .fallback = "flagged"},
        {OPTION_LAST_TEXT, "--review-url", "TEMPLATE", &set->review_url,
         .help = "Link rows to your tool, by {id}, {row} and {model}"},
        {OPTION_SWITCH, "--help", NULL, &help, .alias = "-h"},
        {OPTION_SWITCH, "--version", .target = &version},
        {0}};
    qipf_status status = parse_with_variables(flags, "QIPFD", arguments, error);
    if (help) {
        print_help(flags);
        exit(EXIT_SUCCESS);
    }
    if (version) {
        printf("qipfd %s\n", qipf_version());
        exit(EXIT_SUCCESS);
    }
    set->log_json = log_format == qipf_name_index(log_formats, "json");
    set->results_log_all = logged_rows == qipf_name_index(row_choices, "all");
    status = status == QIPF_OK ? refuse_empty_guards(set, arguments, error) : status;
    return status == QIPF_OK ? complete(set, error) : status;
}
