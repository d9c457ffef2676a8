package testkit

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs until it ends or its test does.
type Process struct {
	*exec.Cmd
	Out, Err lockedBuffer

	exited chan struct{}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Command prepares a program, without the developer's own Steward settings.
func Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "STEWARD_") })
	return cmd
}

// Start starts a program.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{Cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.Out, &p.Err, time.Second
	OK(tb, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Status tells
	}()
	tb.Cleanup(p.Kill)
	return p
}

// Signal sends the process a signal, if it is still there.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Process.Signal(signal) }

// Kill is kill -9.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Status waits for the process to end, and returns its exit status.
func (p *Process) Status() int {
	<-p.exited
	return p.ProcessState.ExitCode()
}

// Programs are the paths of Steward's two programs.
type Programs struct{ Admin, Scheduler string }

// Build builds the programs into a folder.
func Build(dir string) (Programs, error) {
	_, source, _, _ := runtime.Caller(0)
	cmd := exec.Command("go", "build", "-o", dir+string(filepath.Separator), "./cmd/...")
	cmd.Dir, cmd.Stderr = filepath.Join(source, "..", "..", ".."), os.Stderr
	return Programs{filepath.Join(dir, "admin"), filepath.Join(dir, "scheduler")}, cmd.Run()
}

// WithPrograms is a TestMain for tests of the real programs.
func WithPrograms(m *testing.M, programs *Programs) {
	dir, err := os.MkdirTemp("", "steward-programs")
	defer os.RemoveAll(dir)
	if err == nil {
		*programs, err = Build(dir)
	}
	if err != nil {
		panic(err)
	}
	Seeded(m)
}

// Find returns the first of the programs that is installed. Each may be a glob.
func Find(tb testing.TB, programs ...string) string {
	tb.Helper()
	for _, program := range programs {
		matches, _ := filepath.Glob(program)
		for _, candidate := range append(matches, program) {
			if path, err := exec.LookPath(candidate); err == nil {
				return Must(filepath.Abs(path))(tb)
			}
		}
	}
	tb.Fatalf("none of %q is installed; make test installs it", programs)
	return ""
}
