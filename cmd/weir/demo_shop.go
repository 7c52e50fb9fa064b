package main

import (
	"archive/tar"
	"compress/gzip"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/weir/weir/cdc/mysql/sandbox"
)

//go:embed demo.sql
var demoScript string

// demoRecording has one binlog file for each of the first scenes, with the scene's SQL as its comment.
//
//go:generate go test -run TestDemoRecording -record
//go:embed demo.tar.gz
var demoRecording string

var errRecordingEnded = errors.New("the recording has ended")

// scene is a step in the life of the demo's shop.
type scene struct{ title, sql string }

// openingScenes reads demo.sql, in which each paragraph is a comment and its statements.
func openingScenes() []scene {
	var scenes []scene
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(demoScript, "\r", ""), "\n\n") {
		title, sql, _ := strings.Cut(strings.TrimSpace(paragraph), "\n")
		scenes = append(scenes, scene{strings.TrimPrefix(title, "-- "), sql})
	}
	return scenes
}

// sceneAt returns an opening scene or, after those, one of endless trade.
func sceneAt(index int) scene {
	opening := openingScenes()
	if index < len(opening) {
		return opening[index]
	}
	id := 1007 + index - len(opening)
	return scene{sql: fmt.Sprintf(`INSERT INTO shop.orders (id, product, quantity, total)
  SELECT %[1]d, name, %[2]d, price * %[2]d FROM shop.products ORDER BY name LIMIT %[3]d, 1;
UPDATE shop.orders SET status = 'paid' WHERE status = 'new' AND id < %[1]d - 1;
UPDATE shop.orders SET status = 'shipped' WHERE status = 'paid' AND id < %[1]d - 4;
DELETE FROM shop.orders WHERE id < %[1]d - 11;`, id, 1+id%3, id%4)}
}

// shop is where the demo's changes happen.
type shop interface {
	// describe completes "The changes come from …".
	describe() string
	// source is the line of the configuration file that reads from it.
	source() string
	// play makes the changes of a scene. Scenes are played in order.
	play(index int) error
	close()
}

// findMySQL returns the path of mysqld, or "".
func findMySQL() string {
	name := "mysqld"
	if folder := os.Getenv("WEIR_MYSQL_BIN"); folder != "" {
		name = filepath.Join(folder, name)
	}
	path, _ := exec.LookPath(name) // Not finding it is an answer.
	return path
}

type liveShop struct {
	server *sandbox.Server
	conn   *client.Conn
}

func openLiveShop(ctx context.Context, mysqld, dir string, options ...string) (*liveShop, error) {
	server, err := sandbox.Start(ctx, mysqld, dir, options...)
	if err != nil {
		return nil, err
	}
	conn, err := client.Connect(server.Addr, "root", "", "")
	if err != nil {
		server.Stop()
		return nil, err
	}
	return &liveShop{server, conn}, nil
}

func (s *liveShop) describe() string {
	return fmt.Sprintf("a throw-away MySQL server (%s) at %s", s.conn.GetServerVersion(), s.server.Addr)
}

func (s *liveShop) source() string { return "mysql: mysql://root@" + s.server.Addr }

func (s *liveShop) play(index int) error {
	for statement := range strings.SplitSeq(strings.TrimSuffix(sceneAt(index).sql, ";"), ";\n") {
		if _, err := s.conn.Execute(statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *liveShop) close() {
	_ = s.conn.Close() // The server is about to be killed.
	s.server.Stop()
}

// recordedShop lets the files of the recording arrive in a folder, one for each scene.
type recordedShop struct {
	dir   string
	files *tar.Reader
}

func openRecordedShop(dir string) (*recordedShop, error) {
	archive, err := gzip.NewReader(strings.NewReader(demoRecording))
	if err != nil {
		return nil, err
	}
	return &recordedShop{dir, tar.NewReader(archive)}, nil
}

func (s *recordedShop) describe() string { return "a recorded binlog" }

func (s *recordedShop) source() string { return `binlog_files: ["binlog.*"]` }

func (s *recordedShop) play(index int) error {
	if _, err := s.files.Next(); errors.Is(err, io.EOF) {
		return errRecordingEnded
	} else if err != nil {
		return err
	}
	binlog, err := io.ReadAll(s.files)
	if err != nil {
		return err
	}
	// A running node must never see half a file.
	arriving := filepath.Join(s.dir, "arriving")
	if err := os.WriteFile(arriving, binlog, 0o600); err != nil {
		return err
	}
	return os.Rename(arriving, filepath.Join(s.dir, recordedFileName(index)))
}

func (s *recordedShop) close() {}

func recordedFileName(index int) string { return fmt.Sprintf("binlog.%06d", index+1) }
