/*
 * The libelf.a of elfutils 0.192, which Debian 13 ships, calls four functions that were left out
 * of the archive, so no static program links against it. They wrap <search.h> trees, and a tree
 * is a struct that starts with its root. Other releases have no need of these definitions.
 */
#include <search.h>
#include <stddef.h>

typedef int (*compare_fn)(const void *, const void *);

__attribute__((weak)) void eu_search_tree_init(void **root)
{
	*root = NULL;
}

__attribute__((weak)) void eu_search_tree_fini(void **root, void (*release)(void *))
{
	tdestroy(*root, release);
	*root = NULL;
}

__attribute__((weak)) void *eu_tsearch(const void *key, void **root, compare_fn compare)
{
	return tsearch(key, root, compare);
}

__attribute__((weak)) void *eu_tdelete(const void *key, void **root, compare_fn compare)
{
	return tdelete(key, root, compare);
}
