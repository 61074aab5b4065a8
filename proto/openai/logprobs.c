#include "logprobs.h"

#include "proto/replies/members.h"
#include "proto/replies/tokens.h"

#include <math.h>

/* The most that OpenAI and vLLM allow, and what llama.cpp lists if it is not told a number. */
enum { USUAL_ALTERNATIVES = 20 };

/* ---- The request ---- */

static bool is_given(const proto_entry *entry) {
    return entry && *entry->value.at != 'n';
}

static bool has_items(const proto_entry *entry) {
    proto_scanner list = entry ? entry->value : (proto_scanner){0};
    return entry && enter_list(&list);
}

static bool must_stay(const proto_entries *request) {
    /* llama.cpp refuses log-probabilities for these two together. */
    bool streams_tools = proto_entry_is_true(proto_find_entry(request, "stream")) &&
                         has_items(proto_find_entry(request, "tools"));
    /* With `echo` the prompt's would come too. The last two are llama.cpp's own way to ask. */
    return streams_tools || proto_entry_is_true(proto_find_entry(request, "echo")) ||
           proto_entry_is_true(proto_find_entry(request, "post_sampling_probs")) ||
           proto_entry_number(proto_find_entry(request, "n_probs"), 0) != 0;
}

/* A value that makes no sense is left for the server to refuse. */
static openai_wish read_wish(const proto_entries *request, bool chat, size_t needed) {
    const proto_entry *logprobs = proto_find_entry(request, "logprobs");
    const proto_entry *number = chat ? proto_find_entry(request, "top_logprobs") : logprobs;
    bool switched_on = !chat || proto_entry_is_true(logprobs);
    double count = proto_entry_number(number, -1);
    if (switched_on && count >= 0 && count < (double)needed && count == floor(count)) {
        return (openai_wish){chat, OPENAI_WANTS_SOME, (size_t)count};
    }
    if (is_given(number)) {
        return (openai_wish){chat, OPENAI_WANTS_ALL, 0};
    }
    if (!is_given(logprobs) || *logprobs->value.at == 'f') {
        return (openai_wish){chat, OPENAI_WANTS_NONE, 0};
    }
    return (openai_wish){chat, switched_on ? OPENAI_WANTS_USUAL : OPENAI_WANTS_ALL, 0};
}

openai_wish openai_ask(proto_entries *request, bool chat, size_t needed, proto_edits *edits) {
    needed = needed > 0 ? needed : 1; /* to llama.cpp, a completion's 0 means none at all */
    openai_wish wish = read_wish(request, chat, needed);
    if (wish.wants == OPENAI_WANTS_ALL || must_stay(request)) {
        return (openai_wish){chat, OPENAI_WANTS_ALL, 0};
    }
    if (wish.wants == OPENAI_WANTS_USUAL && needed < USUAL_ALTERNATIVES) {
        needed = USUAL_ALTERNATIVES;
    }
    if (chat && wish.wants == OPENAI_WANTS_NONE) {
        proto_write_text(proto_edit_set(edits, request, "logprobs"), "true");
    }
    proto_write_integer(proto_edit_set(edits, request, chat ? "top_logprobs" : "logprobs"),
                        (int64_t)needed);
    return wish;
}

/* ---- The reply. Tokens are many, so they are walked without listing them ---- */

static void keep_first_items(proto_scanner *list, size_t keep, proto_edits *edits) {
    proto_scan_open(list, PROTO_ARRAY, "top_logprobs");
    const char *kept_end = list->at;
    const char *end = list->at;
    for (size_t count = 0; proto_scan_item(list) && proto_scan_skip(list); count++) {
        end = list->at;
        kept_end = count < keep ? end : kept_end;
    }
    if (end > kept_end) {
        proto_edit_range(edits, kept_end, end);
    }
}

static void trim_chat_tokens(proto_scanner tokens, size_t keep, proto_edits *edits) {
    raw_text name;
    for (bool more = enter_list(&tokens); more; more = proto_scan_item(&tokens)) {
        proto_scan_open(&tokens, PROTO_OBJECT, "a token of logprobs");
        while (raw_member(&tokens, &name)) {
            if (raw_is(name, "top_logprobs") && proto_scan_peek(&tokens) == PROTO_ARRAY) {
                keep_first_items(&tokens, keep, edits);
            } else {
                proto_scan_skip(&tokens);
            }
        }
    }
}

typedef struct {
    raw_text text;
    double logprob;
    const char *end;
} alternative;

static size_t rank_of(const alternative *listed, size_t count, size_t one) {
    size_t rank = 0;
    for (size_t i = 0; i < count; i++) {
        rank += i < one ? listed[i].logprob >= listed[one].logprob
                        : listed[i].logprob > listed[one].logprob;
    }
    return rank;
}

/* {"Paris": -0.1, "Lyon": -2.5} is in no order, and holds the chosen token beside the likeliest. */
static void keep_likeliest(proto_scanner object, raw_text chosen, size_t keep, proto_edits *edits) {
    alternative listed[PROTO_MAX_ALTERNATIVES + 2];
    size_t count = 0;
    proto_scan_open(&object, PROTO_OBJECT, "top_logprobs");
    for (raw_text text; raw_member(&object, &text); count++) {
        double logprob = proto_entry_number(&(proto_entry){.value = object}, -INFINITY);
        if (count == sizeof listed / sizeof *listed || !proto_scan_skip(&object)) {
            return;
        }
        listed[count] = (alternative){text, logprob, object.at};
    }
    bool any_kept = false;
    for (size_t i = 0; i < count; i++) {
        if (raw_equal(listed[i].text, chosen) || rank_of(listed, count, i) < keep) {
            any_kept = true;
        } else if (any_kept) {
            proto_edit_range(edits, listed[i - 1].end, listed[i].end);
        } else { /* no comma stands before it, so it takes the one after */
            proto_edit_range(edits, listed[i].text.start - 1,
                             i + 1 < count ? listed[i + 1].text.start - 1 : listed[i].end);
        }
    }
}

static void trim_legacy_tokens(proto_scanner alternatives, proto_scanner logprobs, size_t keep,
                               proto_edits *edits) {
    proto_scanner *texts = &logprobs;
    bool has_text = enter_member(texts, "tokens") && enter_list(texts);
    for (bool more = enter_list(&alternatives); more; more = proto_scan_item(&alternatives)) {
        raw_text chosen = has_text ? raw_string(texts) : (raw_text){0};
        has_text = has_text && proto_scan_item(texts);
        if (proto_scan_peek(&alternatives) == PROTO_OBJECT) {
            keep_likeliest(alternatives, chosen, keep, edits);
        }
        proto_scan_skip(&alternatives);
    }
}

static void trim(proto_scanner logprobs, size_t keep, proto_edits *edits) {
    proto_scanner json = logprobs;
    raw_text name;
    proto_scan_open(&json, PROTO_OBJECT, "logprobs");
    while (raw_member(&json, &name)) {
        if (raw_is(name, "content") || raw_is(name, "refusal")) {
            trim_chat_tokens(json, keep, edits);
        } else if (raw_is(name, "top_logprobs")) {
            trim_legacy_tokens(json, logprobs, keep, edits);
        }
        proto_scan_skip(&json);
    }
}

/* llama.cpp answers a request for few log-probabilities in its own way. It alone gives its tokens
 * an `id`. */
static bool is_from_llama_cpp(proto_scanner logprobs) {
    return enter_member(&logprobs, "content") && enter_list(&logprobs) &&
           enter_member(&logprobs, "id");
}

static openai_wish as_llama_cpp_reads(openai_wish wish) {
    if (wish.wants == OPENAI_WANTS_USUAL) {
        return (openai_wish){wish.chat, OPENAI_WANTS_SOME, USUAL_ALTERNATIVES};
    }
    if (wish.wants == OPENAI_WANTS_SOME && wish.alternatives == 0) {
        return (openai_wish){wish.chat, wish.chat ? OPENAI_WANTS_SOME : OPENAI_WANTS_NONE, 1};
    }
    return wish;
}

void openai_take_back(const openai_wish *wish, proto_entries *choice, proto_edits *edits) {
    proto_entry *logprobs = proto_find_entry(choice, "logprobs");
    if (wish->wants == OPENAI_WANTS_ALL || !logprobs || *logprobs->value.at != '{') {
        return;
    }
    bool llama_cpp = is_from_llama_cpp(logprobs->value);
    openai_wish meant = llama_cpp ? as_llama_cpp_reads(*wish) : *wish;
    if (meant.wants != OPENAI_WANTS_NONE) {
        trim(logprobs->value, meant.alternatives, edits);
    } else if (llama_cpp && wish->chat) {
        proto_edit_remove(edits, choice, logprobs);
    } else {
        proto_write_text(proto_edit_replace(edits, logprobs), "null");
    }
}
