package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type buildVersion struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print Weir's version",
		Args:  noArguments,
		RunE: func(*cobra.Command, []string) error {
			build := thisBuild()
			if a.json {
				return a.printJSON(build)
			}
			_, err := fmt.Fprintf(a.stdout, "weir %s (%s, %s)\n", build.Version, build.Go, build.Platform)
			return err
		},
	}
}

// thisBuild reads what the Go toolchain stamped into the binary from the module's tag or commit.
func thisBuild() buildVersion {
	build := buildVersion{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return build
	}
	if version := info.Main.Version; version != "" && version != "(devel)" {
		build.Version = version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			build.Commit = setting.Value
		}
	}
	return build
}
