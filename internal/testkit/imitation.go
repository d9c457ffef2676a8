package testkit

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
)

// StartImitation starts a proxy that makes a real Redis act like a managed one, and returns
// its URL. Each command, whose name is in upper case, is replaced by what rewrite returns.
func StartImitation(tb testing.TB, server string, rewrite func(command []string) []string) string {
	tb.Helper()
	return "redis://" + listen(tb, func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close()
		go func() { _, _ = io.Copy(client, upstream) }()
		for requests := bufio.NewReader(client); ; {
			command, err := readCommand(requests)
			if err != nil {
				return
			}
			command[0] = strings.ToUpper(command[0])
			if _, err := upstream.Write(encodeCommand(rewrite(command))); err != nil {
				return
			}
		}
	})
}

// Refusal is a command that the server answers with the error given.
func Refusal(reply string) []string {
	return []string{"EVAL", "return {err = ARGV[1]}", "0", reply}
}

func readCommand(r *bufio.Reader) ([]string, error) {
	var count int
	if _, err := fmt.Fscanf(r, "*%d\n", &count); err != nil {
		return nil, err
	}
	command := make([]string, count)
	for i := range command {
		var size int
		if _, err := fmt.Fscanf(r, "$%d\n", &size); err != nil {
			return nil, err
		}
		word := make([]byte, size+len("\r\n"))
		if _, err := io.ReadFull(r, word); err != nil {
			return nil, err
		}
		command[i] = string(word[:size])
	}
	return command, nil
}

func encodeCommand(command []string) []byte {
	encoded := fmt.Appendf(nil, "*%d\r\n", len(command))
	for _, word := range command {
		encoded = fmt.Appendf(encoded, "$%d\r\n%s\r\n", len(word), word)
	}
	return encoded
}
