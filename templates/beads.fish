
complete -c git-ralph -f -a '(git for-each-ref --format="%(refname:lstrip=3)" refs/heads/ralph 2>/dev/null)' \
    -n '__fish_seen_subcommand_from verify merge log approve review undo show edit check add set remove resume cancel'
