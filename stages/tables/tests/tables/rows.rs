//! No row of a text file is lost, and nothing else passes for one.

use arbiter_testkit::refused;
use serde_json::json;

use crate::fixtures::{read, read_with, shown};

#[test]
fn a_quote_in_a_tsv_file_swallows_no_row_and_is_not_lost() {
    let spanning = "id\tsaid\tlabel\n1\t\"Wait\t0\n2\tno\t1\n3\tgo\"\t0\n";
    refused(read(spanning), &["line 2", "`quotes: literal`"]);
    let literal = read_with(spanning, json!({"quotes": "literal"})).unwrap();
    assert_eq!(shown(&literal, "said"), ["\"Wait", "no", "go\""]);
    assert_eq!(read_with(spanning, json!({"quotes": "doubled"})).unwrap().rows(), 1);
    for rows in ["1\t\"Go,\" he said\n", "1\t\"Go\"\n2\tGo\n", "1\t\"a, b\"\n2\t5\" disk\n"] {
        refused(read(format!("id\tsaid\n{rows}")), &["`quotes: literal`"]);
    }
    let of_pandas = read("id\tsaid\n1\t\"\"\"Go\"\"\"\n2\t\"two\nlines\"\n3\tno\n").unwrap();
    assert_eq!(shown(&of_pandas, "said"), ["\"Go\"", "two\nlines", "no"]);
}

#[test]
fn quotes_behind_a_backslash_need_their_option() {
    let text = "id,said\n1,\"a \\\"big\\\" one\"\n2,\"C:\\\\, \\n\"\n";
    refused(read(text), &["line 2", "`quotes: backslash`"]);
    refused(read("id,said\n1,\"12\\\"\"\n2,b\n"), &["line 2", "`quotes: backslash`"]);
    let table = read_with(text, json!({"quotes": "backslash"})).unwrap();
    assert_eq!(shown(&table, "said"), ["a \"big\" one", "C:\\, \\n"]);
    assert_eq!(shown(&read("id,path\n1,\"C:\\\"\n").unwrap(), "path"), ["C:\\"]);
}

#[test]
fn a_first_row_of_data_is_not_taken_for_the_header() {
    for text in [
        "A7,30,rent\nB2,12,own\n",
        "0,1\n1,0\n2,1\n",
        "ann,1990,2010\nbob,1985,2001\n",
        "ann,cat\nbob,dog\neve,cat\n",
        "img_01.png,owl\nimg_02.png,fox\n",
        "ann,true\nbob,false\n",
        "ann,NA\nbob,0.5\n",
        "id,0.1,0.9\n1,2,3\n",
    ] {
        refused(read(text), &["line 1", "`header_line: 1`", "`names`"]);
    }
    let spaced = "0.0e+00 5.0e-01\n1.0e+00 -2.5e-01\n";
    refused(read(spaced), &["line 1", "`separator: \" \"`"]);
    let table = read_with(spaced, json!({"names": ["n", "x"], "separator": " "})).unwrap();
    assert_eq!(table.get::<f64>("x").unwrap(), [0.5, -0.25]);
    for text in ["land,2019,2020\nPeru,5,6\n", "0,1\n0.5,0.25\n", ",0,1\n0,4,5\n", "x1,x2\na,b\n"] {
        assert_eq!(read(text).map(|it| it.rows()).map_err(|it| it.to_string()), Ok(1), "{text}");
    }
}

#[test]
fn a_row_of_empty_cells_is_a_row_and_an_empty_line_is_none() {
    let text = "x,kind\n0.5,a\n,\n\n1.5,b\n,\n";
    assert_eq!(shown(&read(text).unwrap(), "kind"), ["a", "-", "b", "-"]);
    assert_eq!(read_with(text, json!({"skip_empty_rows": true})).unwrap().rows(), 2);
    assert_eq!(shown(&read("x\n1\n\"\"\n\n2\n").unwrap(), "x"), ["1", "-", "2"]);
}

#[test]
fn one_column_is_not_split_at_a_mark_in_its_cells() {
    let genres = ["Noir|Crime", "War|Epic", "Noir|War"];
    assert_eq!(shown(&read(format!("genres\n{}", genres.join("\n"))).unwrap(), "genres"), genres);
    assert_eq!(read("my tags\na;b\nc\nd;e;f\n").unwrap().rows(), 3);
    let doubtful = "my tags\na;b\nc;d\ne;f\n";
    refused(read(doubtful), &["line 2", "line 1", "`separator: \",\"`"]);
    assert_eq!(read_with(doubtful, json!({"separator": ","})).unwrap().rows(), 3);
    refused(read("a;b,c\nd;e,f\n"), &["`;`", "`,`", "`separator`"]);
}

#[test]
fn units_and_totals_are_refused_until_called_data() {
    let units = "id,item,price,kind\n,,$,\n1,pen,2,a\n2,ink,3,b\n";
    refused(read(units), &["line 2", "units", "`price` under `text`"]);
    refused(read("area,mass\nm2,kg\n2,3\n"), &["line 2", "units"]);
    assert_eq!(read_with(units, json!({"text": ["price"]})).unwrap().rows(), 3);
    let totals = "item,n,m\npen,1,2\nink,3,4\nTotal,4,6\n";
    refused(read(totals), &["line 4", "totals", "`item` under `text`"]);
    assert_eq!(read_with(totals, json!({"text": ["item"]})).unwrap().rows(), 3);
    assert_eq!(read("word,n\nthe,9\ntotal,2\n").unwrap().rows(), 2);
    assert_eq!(read("name,age,mass\nann,?,-\nbob,5,20\n").unwrap().rows(), 2);
    assert_eq!(read("name,age\nann,unknown\nbob,5\n").unwrap().rows(), 2);
}

#[test]
fn a_row_of_text_that_equals_the_header_is_not_dropped() {
    let text = "from,to\nhere,there\nfrom,to\n";
    refused(read(text), &["line 3", "`header_line: 1`"]);
    assert_eq!(read_with(text, json!({"header_line": 1})).unwrap().rows(), 2);
}

#[test]
fn an_index_is_a_column_unless_it_only_numbers_the_rows() {
    assert_eq!(shown(&read(",x\n17,a\n4,b\n").unwrap(), "index"), ["17", "4"]);
    assert_eq!(shown(&read(",x\n1,a\n2,b\n").unwrap(), "index"), ["1", "2"]);
    assert_eq!(read(",index\np,5\nq,6\n").unwrap().names(), ["level_0", "index"]);
    assert_eq!(read(",Unnamed: 0,x\n0,9,a\n1,3,b\n").unwrap().names(), ["Unnamed: 0", "x"]);
    assert_eq!(read("\"\",\"x\"\n\"1\",5\n\"2\",6\n").unwrap().names(), ["x"]);
    let asked = read_with(",x\n0,a\n1,b\n", json!({"columns": ["index", "x"]})).unwrap();
    assert_eq!(shown(&asked, "index"), ["0", "1"]);
}

#[test]
fn a_row_of_means_is_refused_only_if_its_numbers_are_means() {
    let seeds = "seed,f1,n\n1,0.81,50\n2,0.84,50\n3,0.85,50\n";
    for (end, line) in
        [("Average,0.83,50\n", "line 5"), ("4,0.9,50\nmean,0.85,\nSD,0.04,\n", "line 6")]
    {
        refused(read(format!("{seeds}{end}")), &[line, "means", "`seed` under `text`"]);
        assert!(read_with(format!("{seeds}{end}"), json!({"text": ["seed"]})).is_ok());
    }
    refused(read("sex;no;yes\nf;3;4\nm;5;1\nAll;8;5\n"), &["line 4"]);
    assert_eq!(read("model,error,n\ntree,2.1,50\nnet,1.7,50\nMean,4.9,50\n").unwrap().rows(), 3);
    // A mean of zeros and ones rounds to one of them.
    let homes = "quality,sold\ngood,1\naverage,1\npoor,0\naverage,1\n";
    assert_eq!(read(homes).unwrap().rows(), 4);
}

#[test]
fn what_r_writes_is_read_with_its_gaps() {
    let spaced = "\"land\" \"x\"\n\"1\" \"NA\" 0.5\n\"2\" NA NA\n\"3\" \"New_Guinea\" 2.5\n";
    let without_names = "\"land\" \"x\"\n\"NA\" 0.5\nNA NA\n\"New_Guinea\" 2.5\n";
    for separator in [" ", "\t", ",", ";"] {
        for text in [spaced, without_names] {
            let table = read(text.replace(' ', separator).replace('_', " ")).unwrap();
            assert_eq!(table.names(), ["land", "x"]);
            assert_eq!(shown(&table, "land"), ["NA", "-", "New Guinea"]);
            assert_eq!(shown(&table, "x"), ["0.5", "-", "2.5"]);
        }
    }
    assert_eq!(shown(&read("\"a\" \"b\"\n\"Fiat 128\" 1 2\n").unwrap(), "index"), ["Fiat 128"]);
    assert_eq!(shown(&read("\"a\",\"b\"\n\"x\",1,\n").unwrap(), "a"), ["x"]);
    assert_eq!(read("\"Title\"\n\"a\",\"b\"\n\"x\",1\n").unwrap().names(), ["a", "b"]);
    assert_eq!(shown(&read("land,x\nNA,1\nPE,2\n").unwrap(), "land"), ["NA", "PE"]);
    let with_empty_text = read("\"land\",\"x\"\n\"PE\",1\n\"\",2\nNA,3\n").unwrap();
    assert_eq!(shown(&with_empty_text, "land"), ["PE", "", "-"]);
    refused(read("a\tb\ngene\t1\t2\n"), &["`col.names = NA`"]);
}

#[test]
fn a_markdown_table_is_read_without_its_rule() {
    for text in [
        "|    | model | f1 |\n|---:|:------|---:|\n|  0 | tree  | 0.5 |\n|  1 | net   | 0.75 |\n",
        "| model | f1 |\n|:--|--:|\n| tree | 0.5 |\n| net | 0.75 |\n",
        "model | f1\n--- | ---\ntree | 0.5\nnet | 0.75\n",
    ] {
        let table = read(text).unwrap();
        assert_eq!(table.names(), ["model", "f1"]);
        assert_eq!(shown(&table, "model"), ["tree", "net"]);
        assert_eq!(table.get::<f64>("f1").unwrap(), [0.5, 0.75]);
    }
}
