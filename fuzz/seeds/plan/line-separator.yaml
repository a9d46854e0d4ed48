stages: [ ⁦
