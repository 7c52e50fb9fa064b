package stream

import (
	"context"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/survey"
)

// ReadSample reads up to maxRows of CSV or JSON, whichever the content is, with a pipeline's decoders. It needs
// no settings, since it sees all of a column before it chooses the type. Notes say what was left out.
func ReadSample(ctx context.Context, content []byte, maxRows int) (rows *cdc.Batch, notes []string, err error) {
	return survey.Read(ctx, content, maxRows)
}
