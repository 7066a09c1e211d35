/* What every pass does: copy a graph node by node, with a map from old values to new ones, while a
 * rule stands other values in for some of them. It takes linear time, and recurses only into regions. */
#ifndef HONE_PASSES_REWRITE_H
#define HONE_PASSES_REWRITE_H

#include "graph/uses.h"

typedef struct Rewriter Rewriter;

/* Gives each result of an old node its new value, by rewrite_copy or otherwise. */
typedef void RewriteRule(Rewriter *rewriter, const Node *node);

struct Rewriter {
    Arena *scratch; /* lasts until rewrite_finish */
    const Graph *from;
    Graph *to;
    Value *map;  /* by old value */
    Uses uses;   /* of old values */
    bool prunes; /* whether nodes and region results that nothing needs are left out */
    RewriteRule *rule;
    void *data;                             /* the rule's */
    void (*end_region)(Rewriter *rewriter); /* if not NULL, called after each region's last node */
};

/* Starts a pruning rewrite into a new graph that shares the pool and guards of `from`. */
Rewriter rewrite_start(Arena *arena, const Graph *from, RewriteRule *rule, void *data);

/* Applies the rule to the whole graph, and returns the new one. */
Graph *rewrite_finish(Rewriter *rewriter);

/* Ends a rewrite whose caller has visited the nodes itself. */
Graph *rewrite_outputs(Rewriter *rewriter);

/* The new values of a node's operands. */
Value *rewrite_operands(const Rewriter *rewriter, const Node *node);

/* Copies a node, with `at` for its attributes, and rewrites its regions. */
void rewrite_copy_with(Rewriter *rewriter, const Node *node, const Attributes *at);
RewriteRule rewrite_copy;

/* Rewrites one of a node's regions in place of the node. */
void rewrite_inline(Rewriter *rewriter, const Node *node, const Region *region);

#endif
