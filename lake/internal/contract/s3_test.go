package contract

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake/internal/bucket"
	"github.com/weir/weir/lake/internal/store"
)

func TestS3SpendsFewRequests(t *testing.T) {
	t.Parallel()
	f := newFakeS3(t)
	s := f.adapter().store()
	one, other := s.Location("one"), s.Location("other")
	require.NoError(t, errors.Join(s.WriteFile(one, noise(5<<20)), s.Copy(one, other), s.Remove(one)))
	assert.Len(t, f.taken(), 3)

	file := must(s.Open(other))
	assert.EqualValues(t, 5<<20, must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, file, make([]byte, 100))))
	assert.Len(t, f.taken(), 5)

	// Twenty columns, each read a little at a time.
	const columns, columnBytes, step = 20, 1 << 20, 16 << 10
	require.NoError(t, s.WriteFile(one, make([]byte, columns*columnBytes)))
	f.taken()
	file = must(s.Open(one))
	for i := range columns * columnBytes / step {
		must(file.ReadAt(make([]byte, step), int64(i%columns*columnBytes+i/columns*step)))
	}
	assert.Len(t, f.taken(), columns)

	file, f.revoked = must(s.Open(other)), "good"
	_, err := file.ReadAt(make([]byte, 8), 5<<20-8)
	require.ErrorContains(t, err, "does not let Weir read")
	assert.NotErrorIs(t, store.Unreadable(other, err), store.ErrDamaged)
}

func TestS3TellsAMissingSourceFromABadCopy(t *testing.T) {
	t.Parallel()
	f := newFakeS3(t)
	f.badCopies = true
	s := f.adapter().store()
	require.ErrorIs(t, s.Copy(s.Location("absent"), s.Location("copy")), fs.ErrNotExist)
	for _, size := range []int{0, 9} {
		require.NoError(t, s.WriteFile(s.Location("present"), noise(size)))
		err := s.Copy(s.Location("present"), s.Location("copy"))
		require.ErrorContains(t, err, "HTTP 400 InvalidArgument")
		assert.NotErrorIs(t, err, fs.ErrNotExist)
	}
}

func TestS3EncryptsEveryNewObject(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string][2]string{"": {}, "s3": {"AES256"}, "kms": {"aws:kms", "alias/lake"}} {
		f := newFakeS3(t)
		a := f.adapter()
		a.Properties[bucket.S3Encryption], a.Properties[bucket.S3KMSKey] = kind, want[1]
		s := a.store()
		require.NoError(t, errors.Join(s.WriteFile(s.Location("small"), nil), s.Copy(s.Location("small"), s.Location("copy")), s.WriteFile(s.Location("large"), make([]byte, 3*bucket.PartBytes))))
		var got [][2]string
		for _, r := range f.taken() {
			if !r.URL.Query().Has("uploadId") {
				got = append(got, [2]string{r.Header.Get("X-Amz-Server-Side-Encryption"), r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id")})
			}
		}
		assert.Equal(t, [][2]string{want, want, want}, got)
	}
}

func TestS3AbandonsTheUploadOfAFailedWrite(t *testing.T) {
	t.Parallel()
	f := newFakeS3(t)
	s := f.adapter().store()
	require.ErrorIs(t, s.Write(s.Location("large"), func(w io.Writer) error {
		_, err := w.Write(make([]byte, 3*bucket.PartBytes))
		return errors.Join(err, io.ErrClosedPipe)
	}), io.ErrClosedPipe)
	var methods []string
	for _, r := range f.taken() {
		methods = append(methods, r.Method)
	}
	assert.Contains(t, methods, http.MethodDelete)
}
