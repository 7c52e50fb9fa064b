package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Five minutes' worth, at the demo's pace.
const recordedScenes = 150

var record = flag.Bool("record", false, "record demo.tar.gz again, with the server in $WEIR_MYSQL_BIN")

func TestDemoRecording(t *testing.T) {
	if *record {
		recordDemo(t)
		return
	}
	recorded, err := openRecordedShop(t.TempDir())
	require.NoError(t, err)
	for index := range recordedScenes {
		header, err := recorded.files.Next()
		require.NoError(t, err)
		require.Equal(t, sceneAt(index).sql, header.PAXRecords["comment"], "the recording is out of date; run `go generate ./cmd/weir`")
	}
	require.ErrorIs(t, recorded.play(recordedScenes), errRecordingEnded)
}

func recordDemo(t *testing.T) {
	dir := t.TempDir()
	live, err := openLiveShop(t.Context(), findMySQL(), dir, "--binlog-row-metadata=FULL")
	require.NoError(t, err)
	defer live.close()

	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	for index := range recordedScenes {
		require.NoError(t, live.play(index))
		_, err := live.conn.Execute("FLUSH BINARY LOGS")
		require.NoError(t, err)
		name := recordedFileName(index)
		binlog, err := os.ReadFile(filepath.Join(dir, "data", name))
		require.NoError(t, err)
		comment := map[string]string{"comment": sceneAt(index).sql}
		require.NoError(t, files.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(binlog)), PAXRecords: comment}))
		_, err = files.Write(binlog)
		require.NoError(t, err)
	}
	require.NoError(t, files.Close())
	require.NoError(t, compressed.Close())
	require.NoError(t, os.WriteFile("demo.tar.gz", archive.Bytes(), 0o644))
}
