package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator"
	"github.com/weir/weir/lake"
)

const demoHelp = `Watch Weir keep an Iceberg table equal to a small shop's orders.

It starts a throw-away server if there is a mysqld in $WEIR_MYSQL_BIN or on PATH, and otherwise
replays a recorded binlog. On a terminal, orders keep coming until Ctrl-C. All its files are in a
temporary folder, which is removed at the end.`

const demoConfig = `listen: %s
lake:
  warehouse: ./lake
pipelines:
  - name: shop
    commit_interval: 1s
    source:
      %s
      tables: ["shop.*"]
`

const demoScenePause = 2 * time.Second

// The terminal's codes for how text looks.
const (
	plainText = "0"
	boldText  = "1"
	faintText = "2"
)

type demo struct {
	shop       shop
	config     *coordinator.Config
	configPath string
	out        io.Writer
	styled     bool
}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See Weir copy a small shop, with nothing to set up",
		Long:  demoHelp,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// A closed terminal or pipe must not leave a server behind either.
			ctx, release := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer release()
			signal.Ignore(syscall.SIGPIPE)
			if err := a.runDemo(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
}

func (a *app) runDemo(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "weir-demo-")
	if err != nil {
		return &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "set TMPDIR to a folder that you may write to", Err: err}
	}
	defer os.RemoveAll(dir)
	d := &demo{configPath: filepath.Join(dir, "weir.yaml"), out: a.stdout, styled: canRedraw(a.stdout) && os.Getenv("NO_COLOR") == ""}
	if d.shop, err = a.openShop(ctx, dir); err != nil {
		return err
	}
	defer d.shop.close()
	if err := d.configure(ctx); err != nil {
		return err
	}

	if a.json {
		d.out = io.Discard
	}
	if err := d.playOpening(ctx); err != nil {
		return err
	}
	switch {
	case a.json:
		out := bufio.NewWriter(a.stdout)
		return cmp.Or(d.scanOrders(ctx, func(rows *lake.Rows) error { return writeJSONRows(out, rows) }), out.Flush())
	case onTerminal(a.stdout):
		return d.keepTrading(ctx)
	}
	d.say(plainText, "\nTo do this with your own database, start with: weir init")
	return nil
}

func (a *app) openShop(ctx context.Context, dir string) (shop, error) {
	if mysqld := findMySQL(); mysqld != "" {
		fmt.Fprintln(a.stderr, "Starting MySQL…")
		live, err := openLiveShop(ctx, mysqld, dir)
		if err == nil {
			return live, nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		fmt.Fprintf(a.stderr, "Going on without %s: %.200s\n", printable(mysqld), printable(err.Error()))
	}
	return openRecordedShop(dir)
}

func (d *demo) configure(ctx context.Context) error {
	// A node of the user's own may have the usual port.
	spare, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if err := cmp.Or(spare.Close(), createFile(d.configPath, fmt.Sprintf(demoConfig, spare.Addr(), d.shop.source()))); err != nil {
		return err
	}
	d.config, err = coordinator.LoadConfig(d.configPath)
	return err
}

func (d *demo) playOpening(ctx context.Context) error {
	d.say(boldText, "Weir keeps Iceberg tables equal to MySQL.")
	d.say(plainText, "Here the changes come from "+d.shop.describe()+".")
	for index, scene := range openingScenes() {
		d.say(boldText, fmt.Sprintf("\n%d. %s\n", index+1, scene.title))
		d.say(faintText, indent(scene.sql))
		if err := d.shop.play(index); err != nil {
			return err
		}
		if err := coordinator.Run(ctx, d.config, coordinator.RunOptions{UntilCaughtUp: true}); err != nil {
			return err
		}
		d.say(plainText, "\n   The Iceberg table shop.orders now holds:\n")
		if err := d.scanOrders(ctx, d.showSorted); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) scanOrders(ctx context.Context, use func(*lake.Rows) error) error {
	opened, err := lake.OpenExisting(ctx, d.config.Lake)
	if err != nil {
		return err
	}
	defer opened.Close()
	rows, err := opened.Scan(ctx, cdc.TableName{Namespace: "shop", Name: "orders"}, lake.ScanOptions{})
	if err != nil {
		return err
	}
	return use(rows)
}

func (d *demo) showSorted(rows *lake.Rows) error {
	var all [][]string
	err := eachRow(rows, func(columns []arrow.Array, row int) error {
		all = append(all, gridCells(columns, row))
		return nil
	})
	slices.SortFunc(all, slices.Compare)
	var text strings.Builder
	g := newGrid(rows.Schema)
	for _, cells := range all {
		err = cmp.Or(err, g.add(&text, cells))
	}
	if err = cmp.Or(err, g.finish(&text)); err == nil {
		d.say(plainText, indent(text.String()))
	}
	return err
}

// keepTrading runs a node, and plays scenes for it, until ctx ends.
func (d *demo) keepTrading(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	d.say(boldText, "\nOrders keep coming. In another terminal, try:\n")
	d.say(plainText, indent(fmt.Sprintf(`cd %s
alias weir=%s
weir status
weir table scan shop.orders --filter "status = 'paid' AND total > 20"
weir table scan shop.orders --as-of %s
weir table scan shop.orders --weir-columns --limit 3 --json`,
		shellWord(filepath.Dir(d.configPath)), shellWord(shellWord(program)), time.Now().Add(time.Second).Format(time.RFC3339))))
	d.say(plainText, "\nCtrl-C stops the demo and removes its files. For your own database, start with: weir init\n")

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return coordinator.Run(ctx, d.config, coordinator.RunOptions{}) })
	group.Go(func() error {
		progress := &screen{out: d.out}
		defer progress.setBottom("")
		for index, pace := len(openingScenes()), time.Tick(demoScenePause); ; index++ {
			select {
			case <-ctx.Done():
				return nil
			case <-pace:
			}
			if err := d.shop.play(index); errors.Is(err, errRecordingEnded) {
				progress.setBottom("")
				d.say(plainText, "The recording has ended. The lake stays until Ctrl-C.")
				return nil
			} else if err != nil {
				return err
			}
			if canRedraw(d.out) {
				progress.setBottom(fmt.Sprintf("More orders so far: %d", index-len(openingScenes())+1))
			}
		}
	})
	return group.Wait()
}

func (d *demo) say(style, text string) {
	if d.styled && style != plainText {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(d.out, text)
}

func indent(text string) string {
	return "   " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n   ")
}
