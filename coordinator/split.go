package coordinator

import "github.com/weir/weir/coordinator/internal/worker"

// fitTask makes a pipeline's worker that of the task which config names.
func (n *node) fitTask(*worker.Config) {}
