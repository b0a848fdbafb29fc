#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Tree-sitter's TSNode. Its header is inside another module, out of reach.
typedef struct {
	uint32_t context[4];
	const void *id, *tree;
} outline_node;

typedef enum { OUTLINE_PARSED, OUTLINE_FAILED, OUTLINE_SLOW, OUTLINE_LARGE, OUTLINE_BROKEN } outline_status;

typedef struct {
	outline_status status;
	outline_node root; // if parsed; it may hold errors
	void *memory;      // for outline_free, whatever the status
} outline_result;

void outline_install_allocator(void);
outline_result outline_parse(const void *grammar, const char *text, uint32_t size, int64_t nanoseconds);
void outline_free(void *memory);
