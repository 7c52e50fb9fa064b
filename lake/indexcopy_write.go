package lake

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/lake/internal/keyindex"
	"github.com/weir/weir/lake/internal/keys"
)

// partBytes is the size of a part before it is compressed. It takes a tenth of a second or so.
const partBytes = 4 << 20

// copyWriter stores a copy of the index, a part at a time.
type copyWriter struct {
	lake   *Lake
	folder string
	pace   func(bytes int64) error
	made   indexCopy

	compressor *zstd.Encoder
	part       bytes.Buffer
	run        *keys.Writer
}

// write leaves what it has stored after an error, for the next turn to remove.
func (w *copyWriter) write(ctx context.Context, view *keyindex.View, sharing keys.Sharing, live positions) (err error) {
	if w.compressor, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)); err != nil {
		return err
	}
	w.made.Format, w.made.Made, w.run = indexCopyFormat, time.Now().UTC(), keys.NewWriter(&w.part)
	if err := view.Export(sharing, live, func(entry keys.Entry) error {
		if w.part.Len() >= partBytes {
			if err := w.endPart(ctx); err != nil {
				return err
			}
		}
		return w.run.Add(entry)
	}); err != nil {
		return err
	}
	if err := w.endPart(ctx); err != nil {
		return err
	}
	content, err := json.Marshal(w.made)
	if err != nil {
		return err
	}
	w.made.path = path.Join(w.folder, fmt.Sprintf("%x%s", sha256.Sum256(content), copySuffix))
	_, err = w.lake.Put(w.made.path, content)
	return err
}

func (w *copyWriter) endPart(ctx context.Context) error {
	if err := w.run.Close(); err != nil {
		return err
	}
	part, err := w.lake.Put(path.Join(w.folder, uuid.NewString()+".keys.zst"), w.compressor.EncodeAll(w.part.Bytes(), nil))
	if err != nil {
		return err
	}
	w.part.Reset()
	w.made.Parts, w.run = append(w.made.Parts, part), keys.NewWriter(&w.part)
	if err := ctx.Err(); err != nil || w.pace == nil {
		return err
	}
	return w.pace(part.Size)
}
