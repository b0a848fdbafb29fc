// Runs tree-sitter within a budget of memory and processor time.
//
// Its own way to cancel is not enough: on ambiguous input, a single step can
// take gigabytes or recurse once for each token. So a parse gets a thread with a
// large stack and an allocator that lists every block, and is abandoned by a
// jump once it is over budget. No Go frame lies on that thread.

#include "bounded.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	MAX_MEMORY = 256 << 20,
	// Each level of recursion visits a block that is larger than its frame.
	STACK_SIZE = MAX_MEMORY,
	// The lexer can be stopped only when it asks for more text.
	PIECE_SIZE = 4096,
	STEPS_PER_CLOCK_READ = 256,
	// Recovery from an error is slow, and serves only to find the error's line.
	RECOVERY_NANOSECONDS = 200 * 1000 * 1000,
};

// The part of tree_sitter/api.h, as of 0.25, that is called here.
typedef struct { uint32_t row, column; } TSPoint;
typedef struct {
	void *payload;
	const char *(*read)(void *, uint32_t, TSPoint, uint32_t *);
	int encoding;
	void *decode;
} TSInput;
typedef struct { void *payload; uint32_t offset; bool has_error; } TSParseState;
typedef struct { void *payload; bool (*progress)(TSParseState *); } TSParseOptions;
void *ts_parser_new(void);
void ts_parser_delete(void *);
bool ts_parser_set_language(void *, const void *);
void *ts_parser_parse_with_options(void *, const void *, TSInput, TSParseOptions);
outline_node ts_tree_root_node(const void *);
void ts_set_allocator(void *(*)(size_t), void *(*)(size_t, size_t), void *(*)(void *, size_t), void (*)(void *));

typedef struct block {
	_Alignas(max_align_t) struct block *next;
	struct block **link; // what points at this block
	size_t size;
} block;

typedef struct {
	const void *grammar;
	const char *text;
	uint32_t size;
	int64_t deadline;
	bool recovering;
	unsigned steps;
	block *blocks;
	size_t used;
	jmp_buf escape;
	outline_result result;
} job;

// Null on Go's threads, whose cursors use the plain allocator.
static _Thread_local job *current;

static _Noreturn void abandon(outline_status status) {
	current->result.status = current->recovering ? OUTLINE_BROKEN : status;
	longjmp(current->escape, 1);
}

// Processor time, so that a busy machine gives the same outline as an idle one.
static int64_t time_spent(void) {
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void step(void) {
	if (++current->steps % STEPS_PER_CLOCK_READ == 0 && time_spent() > current->deadline)
		abandon(OUTLINE_SLOW);
}

static void *allocate(size_t size) {
	if (!current)
		return malloc(size);
	step();
	block *b = NULL;
	if (size < MAX_MEMORY && current->used + sizeof *b + size <= MAX_MEMORY)
		b = malloc(sizeof *b + size);
	if (!b)
		abandon(OUTLINE_LARGE);
	*b = (block){current->blocks, &current->blocks, size};
	if (b->next)
		b->next->link = &b->next;
	current->blocks = b;
	current->used += sizeof *b + size;
	return b + 1;
}

static void release(void *data) {
	if (!current || !data) {
		free(data);
		return;
	}
	block *b = (block *)data - 1;
	*b->link = b->next;
	if (b->next)
		b->next->link = b->link;
	current->used -= sizeof *b + b->size;
	free(b);
}

static void *allocate_zeroed(size_t count, size_t size) {
	if (!current)
		return calloc(count, size);
	if (size && count > MAX_MEMORY / size)
		abandon(OUTLINE_LARGE);
	return memset(allocate(count * size), 0, count * size);
}

static void *reallocate(void *data, size_t size) {
	if (!current)
		return realloc(data, size);
	void *moved = allocate(size);
	if (data) {
		size_t had = ((block *)data - 1)->size;
		memcpy(moved, data, had < size ? had : size);
		release(data);
	}
	return moved;
}

static const char *read_piece(void *payload, uint32_t offset, TSPoint point, uint32_t *size) {
	step();
	uint32_t left = offset < current->size ? current->size - offset : 0;
	*size = left < PIECE_SIZE ? left : PIECE_SIZE;
	return left ? current->text + offset : "";
}

static bool note_progress(TSParseState *state) {
	step();
	if (state->has_error && !current->recovering) {
		current->recovering = true;
		current->deadline = time_spent() + RECOVERY_NANOSECONDS;
	}
	return false;
}

static void *run(void *argument) {
	current = argument;
	if (setjmp(current->escape))
		return NULL;
	void *parser = ts_parser_new(), *tree = NULL;
	if (ts_parser_set_language(parser, current->grammar))
		tree = ts_parser_parse_with_options(parser, NULL, (TSInput){.read = read_piece}, (TSParseOptions){.progress = note_progress});
	ts_parser_delete(parser);
	if (tree)
		current->result = (outline_result){OUTLINE_PARSED, ts_tree_root_node(tree)};
	return NULL;
}

void outline_install_allocator(void) {
	ts_set_allocator(allocate, allocate_zeroed, reallocate, release);
}

outline_result outline_parse(const void *grammar, const char *text, uint32_t size, int64_t nanoseconds) {
	job j = {.grammar = grammar, .text = text, .size = size, .deadline = nanoseconds, .result.status = OUTLINE_FAILED};
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);

	// The thread inherits the mask, which keeps Go's signal handlers off it.
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_t thread;
	bool started = pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0 && pthread_create(&thread, &attributes, run, &j) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);

	if (started)
		pthread_join(thread, NULL);
	j.result.memory = j.blocks;
	return j.result;
}

void outline_free(void *memory) {
	for (block *b = memory, *next; b; b = next) {
		next = b->next;
		free(b);
	}
}
